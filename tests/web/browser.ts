// Fixture with a real Chromium and a real registry.
import assert from "node:assert/strict";
import { type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { requirePrograms } from "../support/require_programs.ts";
import { startRegistry, type TestRegistryOptions } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { DEADLINE_MS, waitUntil } from "../support/wait.ts";

const CHROMIUM_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** Playwright's default timeout. Only a hanging test reaches it. */
const BROWSER_TIMEOUT_MS = Math.min(90_000, DEADLINE_MS);

/** Playwright keeps timers and pipes of its own until the process ends. */
export const BROWSER_TEST_OPTIONS = { ...requirePrograms("chromium"), sanitizeOps: false, sanitizeResources: false };

/** Launches Debian's Chromium with the environment of `sandbox`. */
export async function launchChromium(sandbox: Sandbox) {
  return chromium.launch({
    executablePath: await sandbox.runCliOrThrow(["-c", "command -v chromium"], { program: ["sh"] }),
    args: CHROMIUM_FLAGS,
    env: sandbox.env,
    ignoreDefaultArgs: ["--hide-scrollbars"],
  });
}

/** Starts a sandbox, a registry and a browser. Disposal fails if a page threw or violated its security policy. */
export async function startBrowserFixture(options: { registry?: TestRegistryOptions } = {}) {
  await using stack = new AsyncDisposableStack();
  const sandbox = stack.use(new Sandbox());
  const browser = await launchChromium(sandbox);
  stack.defer(() => browser.close());
  const registry = await startRegistry(sandbox, options.registry);
  const pageErrors: string[] = [];
  stack.defer(() => assert.deepEqual(pageErrors, []));

  /** Opens `url` in a new browser context. */
  async function openUrl(url: string, options: BrowserContextOptions = {}) {
    const context = await browser.newContext({ locale: "en-US", ...options });
    context.setDefaultTimeout(BROWSER_TIMEOUT_MS);
    context.on("weberror", (error) => pageErrors.push(String(error.error().stack)));
    context.on(
      "console",
      (message) => /Content.Security.Policy/i.test(message.text()) && pageErrors.push(message.text()),
    );
    const page = await context.newPage();
    await page.goto(url);
    return Object.assign(page, { [Symbol.asyncDispose]: () => context.close() });
  }

  /** Opens the page of `runId`, or the run list, signed in as the owner. */
  function openAsOwner(runId?: string, options?: BrowserContextOptions) {
    return openUrl(`${registry.origin}/#token=${registry.token}${runId ? `&run=${runId}` : ""}`, options);
  }

  /** Starts `script`, and returns its run id and `sendLine`, which unblocks its next `read`. */
  async function startScript(script: string, ...options: string[]) {
    const id = await sandbox.startRun([...options, "--", `stty -echo; ${script}`]);
    return { id, sendLine: () => sandbox.runCliOrThrow(["send", id, "go"]) };
  }

  const resources = stack.move();
  return {
    sandbox,
    registry,
    openUrl,
    openAsOwner,
    startScript,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

/** The rendered lines of the log or of the screen, whichever is displayed. */
const OUTPUT_LINES = ".log:not([hidden]) :is(.text, .divider), .screen-view:not([hidden]) .xterm-rows > div";

/** Waits until a rendered line of output matches `text`, and returns its locator. */
export async function waitForTerminalLine(scope: Page | Locator, text: string | RegExp) {
  const line = scope.locator(OUTPUT_LINES).filter({ hasText: text }).first();
  await line.waitFor();
  return line;
}

/** Returns the text of the rendered lines of output. */
export async function readTerminalText(scope: Page | Locator) {
  const lines = await scope.locator(OUTPUT_LINES).allTextContents();
  return lines.map((line) => line.replaceAll("\u00a0", " ").trimEnd()).join("\n").trimEnd();
}

/** Returns the text of the log's lines that are wholly inside its viewport. */
export function readVisibleLines(scope: Page | Locator) {
  return scope.locator(".scroller").evaluate((scroller) => {
    const frame = scroller.getBoundingClientRect();
    return [...scroller.querySelectorAll(".text")].filter((line) => {
      const { top, bottom } = line.getBoundingClientRect();
      return top > frame.top - 1 && bottom < frame.bottom + 1;
    }).map((line) => line.textContent);
  });
}

/** Waits until a line that matches `pattern` is inside the log's viewport, and returns all the lines there. */
export function waitForVisibleLine(scope: Page | Locator, pattern: RegExp) {
  let lines: string[] = [];
  return waitUntil(
    () => `${pattern} in ${JSON.stringify(lines)}`,
    async () => (lines = await readVisibleLines(scope)).some((line) => pattern.test(line)) && lines,
  );
}

/**
 * Scrolls the log with the mouse wheel, and requests frames until its `scrollTop` has changed. On an idle page, headless
 * Chromium sometimes reports a scroll only in the next frame that the page requests.
 */
export async function scrollLogByWheel(page: Page, deltaY: number) {
  const scroller = (await page.locator(".scroller").elementHandle())!;
  await scroller.hover();
  const previousTop = await scroller.evaluate((element) => element.scrollTop);
  await page.mouse.wheel(0, deltaY);
  await page.waitForFunction(({ scroller, previousTop }) => scroller.scrollTop !== previousTop, {
    scroller,
    previousTop,
  }, { polling: "raf" });
}

export function getButton(scope: Page | Locator, name: string) {
  return scope.getByRole("button", { name, exact: true });
}

export async function readClipboard(page: Page) {
  await page.context().grantPermissions(["clipboard-read"]);
  return page.evaluate(() => navigator.clipboard.readText());
}

/** Clicks Copy and returns the clipboard, once the view has reported the result. */
export async function copyOutput(page: Page, scope: Page | Locator = page) {
  await getButton(scope, "Copy").click();
  await scope.locator(".note").getByText(/^Copied/).waitFor();
  return readClipboard(page);
}

export async function downloadLog(page: Page, scope: Page | Locator = page) {
  const [download] = await Promise.all([page.waitForEvent("download"), getButton(scope, "Download").click()]);
  return { name: download.suggestedFilename(), text: await Deno.readTextFile(await download.path()) };
}

export function waitForTitle(page: Page, title: string) {
  return page.waitForFunction((title) => document.title === title, title);
}
