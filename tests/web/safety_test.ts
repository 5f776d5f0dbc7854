import assert from "node:assert/strict";
import { SESSIONS_PATH } from "../support/registry.ts";
import { TestTerminal } from "../support/terminal.ts";
import {
  BROWSER_TEST_OPTIONS,
  copyOutput,
  getButton,
  readClipboard,
  readTerminalText,
  startBrowserFixture,
  waitForTerminalLine,
  waitForTitle,
} from "./browser.ts";

const MARKUP = `<img src=x onerror="document.title='ran'"><b id=made>bold</b>`;

Deno.test("page security", BROWSER_TEST_OPTIONS, async (t) => {
  await using fixture = await startBrowserFixture();
  const { sandbox, registry, openUrl, openAsOwner, startScript } = fixture;
  await using otherServer = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    return new Response(`referrer: ${request.headers.get("Referer")}`);
  });
  const otherOrigin = `http://127.0.0.1:${otherServer.addr.port}`;
  const liveRun = await startScript("echo ready; cat -v", "--name", "live");

  await t.step("prompts for a token, rejects an invalid one, and persists a valid one until sign-out", async () => {
    await using page = await openUrl(registry.origin);
    for (const input of ["rw_wrong", ` Bearer ${registry.token} `]) {
      await page.getByLabel("Token").fill(input);
      await page.keyboard.press("Enter");
      await page.getByText(input === "rw_wrong" ? "is not valid" : "live").first().waitFor();
    }
    const tab = await page.context().newPage();
    await tab.goto(`${registry.origin}/#run=${liveRun.id}`);
    await waitForTerminalLine(tab, "ready");
    await getButton(page, "Sign out").click();
    await tab.getByLabel("Token").waitFor();
    assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);
  });

  await t.step("is opened by the link that `serve` prints in a terminal, and nowhere else", async () => {
    const terminal = new TestTerminal(sandbox, ["serve", "--port", "0"], { cols: 200 });
    await terminal.waitForScreenText(/#token=\S{40}/);
    await using page = await openUrl(/http\S+#token=\S+/.exec(terminal.rawOutput)[0]);
    await page.getByRole("link", { name: "live" }).waitFor();
    assert.doesNotMatch(registry.process.stdout.text + registry.process.stderr.text, /token=/);
  });

  await t.step("removes the token from the URL, and loads only its own files under a strict policy", async () => {
    await using page = await openUrl("about:blank");
    const urls: string[] = [];
    page.on("request", (request) => urls.push(request.url(), request.headers().referer || request.url()));
    const response = await page.goto(`${registry.origin}/#token=${registry.token}&run=${liveRun.id}`);
    assert.equal(await page.evaluate(() => location.href), `${registry.origin}/#run=${liveRun.id}`);
    await waitForTerminalLine(page, "ready");
    assert.deepEqual(urls.filter((url) => !url.startsWith(registry.origin) || url.includes(registry.token)), []);
    const policy = response.headers()["content-security-policy"];
    assert.match(policy, /default-src 'none'.*frame-ancestors 'none'/);
    assert.doesNotMatch(policy, /unsafe|\*/);
  });

  await t.step("shows markup in a title, a host, a step and output as text", async () => {
    const id = await registry.registerRun({ title: MARKUP, host: MARKUP });
    await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/events`, {
      kind: "tool-call",
      payload: { step: MARKUP },
    });
    await registry.appendLog(id, `${MARKUP}\n`);
    await using page = await openAsOwner();
    await page.getByRole("link", { name: MARKUP }).waitFor();
    assert.equal(await page.getByText(MARKUP).count(), 3);
    assert.equal(await page.locator("main img, #made").count(), 0);
    await page.getByRole("link", { name: MARKUP }).click();
    await waitForTerminalLine(page, MARKUP);
    assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), MARKUP);
    await page.getByRole("region", { name: "Steps" }).getByText(MARKUP).waitFor();
    await waitForTitle(page, `● Running · ${MARKUP}`);
    assert.equal(await page.locator("main img, #made").count(), 0);
  });

  await t.step("opens only http links, and ignores clipboard and title escape sequences", async () => {
    const formatHyperlink = (url, text) => String.raw`\033]8;;${url}\007${text}\033]8;;\007\n`;
    const links = formatHyperlink("javascript:document.title=1", "script") + formatHyperlink(`${otherOrigin}/a`, "web");
    const run = await startScript(
      String.raw`echo mine; read _; printf '\033]52;c;dGhlaXJz\007\033]0;theirs\007${links}${otherOrigin}/b\n'; read _`,
      "--name",
      "links",
    );
    await using page = await openAsOwner(run.id, { permissions: ["clipboard-read", "clipboard-write"] });
    await waitForTerminalLine(page, "mine");
    assert.equal(await copyOutput(page), "mine\n");
    await run.sendLine();
    const clickLine = async (text) => {
      const { x, y } = await (await waitForTerminalLine(page, text)).boundingBox();
      await page.mouse.click(x + 10, y + 8);
    };
    for (const name of ["Log", "Screen"]) {
      await page.getByRole("tab", { name }).click();
      await clickLine("script");
      for (const [text, path] of [["web", "/a"], [otherOrigin, "/b"]]) {
        const [tab] = await Promise.all([page.context().waitForEvent("page"), clickLine(text)]);
        await tab.getByText("referrer: null").waitFor();
        assert.deepEqual(await tab.evaluate(() => [location.href, opener]), [otherOrigin + path, null]);
        await tab.close();
      }
    }
    await waitForTitle(page, "◆ Waiting · links");
    assert.equal(page.context().pages().length, 1);
    assert.deepEqual([await page.title(), await readClipboard(page)], ["◆ Waiting · links", "mine\n"]);
  });

  await t.step("sends no input to a run, and another origin cannot stop it", async () => {
    await using page = await openAsOwner(liveRun.id);
    await (await waitForTerminalLine(page, "ready")).click({ force: true });
    await page.keyboard.type("typed\n");
    const other = await page.context().newPage();
    await other.goto(otherOrigin);
    const stop = `${registry.url}${SESSIONS_PATH}/${liveRun.id}/stop`;
    await other.evaluate((url) => fetch(url, { method: "POST", mode: "no-cors", credentials: "include" }), stop);
    await liveRun.sendLine();
    await waitForTerminalLine(page, "go");
    assert.equal(await readTerminalText(page), "ready\ngo");
    const { commands } = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${liveRun.id}/control`);
    assert.deepEqual([commands, (await sandbox.getStatus(liveRun.id)).status], [[], "running"]);
  });

  await t.step("shows a share link its one run and no controls, and leaves the owner signed in", async () => {
    await using page = await openAsOwner(liveRun.id);
    await getButton(page, "Share").click();
    await getButton(page, "Create link").click();
    await getButton(page, "Copy link").click();
    const link = await readClipboard(page);
    await using guest = await openUrl("about:blank");
    for (const address of [link, `${registry.origin}/#`, `${registry.origin}/#run=${await registry.registerRun()}`]) {
      await guest.goto(address);
      await guest.reload();
      await waitForTerminalLine(guest, "ready");
      assert.deepEqual(await guest.getByRole("button").allTextContents(), ["Search", "Copy", "Download"]);
      assert.deepEqual(await guest.locator("nav").getByRole("link").allTextContents(), ["Sign in"]);
    }
    const ownerTab = await page.context().newPage();
    await ownerTab.goto(link);
    await ownerTab.getByText("Shared run, read-only").waitFor();
    await page.reload();
    await getButton(page, "Stop").waitFor();
  });

  await t.step("gives a read-only token no controls, and reports an unknown run", async () => {
    await using page = await openUrl(`${registry.origin}/#token=${await registry.createToken("--read-only")}`);
    await page.getByRole("link", { name: "live" }).click();
    await waitForTerminalLine(page, "ready");
    assert.deepEqual(await page.getByRole("button").allTextContents(), ["Sign out", "Search", "Copy", "Download"]);
    await page.goto(`${registry.origin}/#run=${crypto.randomUUID()}`);
    await page.getByText("No such run").waitFor();
  });

  await t.step("reports an expired link, and shows nothing of its run", async () => {
    await using page = await openUrl(
      await sandbox.runCliOrThrow(["share", liveRun.id, "--ttl", "1ms", "--url", registry.origin]),
    );
    await page.getByRole("alert").getByText("expired").waitFor();
    assert.equal(await page.getByText(/live|ready/).count(), 0);
    assert.doesNotMatch(page.url(), /token/);
  });

  await t.step("removes the run from an open page once its token is revoked", async () => {
    const token = await registry.createToken();
    await using page = await openUrl(`${registry.origin}/#token=${token}&run=${liveRun.id}`);
    await waitForTerminalLine(page, "ready");
    await sandbox.runCliOrThrow(["token", "revoke", token]);
    await page.getByRole("alert").getByText("revoked").waitFor();
    assert.equal(await page.getByText(/live|ready/).count(), 0);
  });
});
