import assert from "node:assert/strict";
// Playwright drives only its own build of Firefox.
import puppeteer from "puppeteer-core";
import { startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { Sandbox } from "../support/sandbox.ts";
import { DEADLINE_MS } from "../support/wait.ts";

Deno.test("Firefox lists a run, types into it and searches its log", {
  ...requirePrograms("firefox-esr"),
  sanitizeOps: false,
  sanitizeResources: false,
}, async () => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox, { args: ["--allow-input"] });
  await sandbox.startRun(["--", "seq 20000; printf 'Name? '; read name; echo \"hello $name\""]);
  await using browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: await sandbox.runCliOrThrow(["-c", "command -v firefox-esr"], { program: ["sh"] }),
    userDataDir: `${sandbox.directory}/profile`,
    env: sandbox.env,
    timeout: DEADLINE_MS,
  });
  const page = await browser.newPage(), pageErrors = [];
  page.setDefaultTimeout(DEADLINE_MS);
  page.on("pageerror", (error) => pageErrors.push(error));
  /** Waits until an element of the run view that matches `selector` has `text`, and nothing covers its centre. */
  const waitForText = (selector, text) =>
    page.waitForFunction(
      (selector, text) => {
        const root = document.querySelector(".run-page")?.shadowRoot;
        return [...root?.querySelectorAll(selector) ?? []].some((element) => {
          const { x, y, width, height } = element.getBoundingClientRect();
          return element.textContent.trim() === text &&
            element.contains(root.elementFromPoint(x + width / 2, y + height / 2));
        });
      },
      {},
      selector,
      text,
    );

  await page.goto(`${registry.origin}/#token=${await registry.createToken("--input")}`);
  await page.locator("tbody .name").click();
  await waitForText(".status", "Waiting");
  await page.locator(">>> .screen-view").click();
  await page.keyboard.type("ada");
  await page.waitForFunction(() =>
    /Name\?\sada/.test(document.querySelector(".run-page").shadowRoot.querySelector(".xterm-rows").textContent)
  );
  await page.keyboard.press("Enter");
  await waitForText(".text", "hello ada");
  await page.locator(">>> [aria-label=Search]").click();
  await page.keyboard.type("12345");
  await waitForText(".count", "1 of 1");
  await waitForText(".current mark", "12345");
  assert.deepEqual(pageErrors, []);
});
