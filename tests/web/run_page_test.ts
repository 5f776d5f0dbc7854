import assert from "node:assert/strict";
import { createWatch } from "../../mod.ts";
import { SESSIONS_PATH } from "../support/registry.ts";
import { formatSequence } from "../support/seq.ts";
import {
  BROWSER_TEST_OPTIONS,
  copyOutput,
  downloadLog,
  getButton,
  readTerminalText,
  readVisibleLines,
  scrollLogByWheel,
  startBrowserFixture,
  waitForTerminalLine,
  waitForTitle,
  waitForVisibleLine,
} from "./browser.ts";

Deno.test("a run's page", BROWSER_TEST_OPTIONS, async (t) => {
  await using fixture = await startBrowserFixture();
  const { sandbox, registry, openUrl, openAsOwner, startScript } = fixture;

  await t.step("shows live output, from the start in a later page, and then the result", async () => {
    const run = await startScript("echo first; read _; echo second; read _; exit 3", "--name", "build");
    await using page = await openAsOwner(run.id);
    await waitForTerminalLine(page, "first");
    await waitForTitle(page, "◆ Waiting · build");
    await run.sendLine();
    await waitForTerminalLine(page, "second");
    await using laterPage = await openAsOwner(run.id);
    await waitForTerminalLine(laterPage, "second");
    assert.equal(await readTerminalText(laterPage), "first\nsecond");
    assert.equal((await sandbox.getStatus(run.id)).status, "running");

    await run.sendLine();
    await waitForTitle(page, "✗ Failed · build");
    await page.locator("header").getByText("exit 3", { exact: true }).waitFor();
    assert.equal(await getButton(page, "Stop").count(), 0);

    await sandbox.runCliOrThrow(["resume", run.id, "--", "echo", "third"]);
    await waitForTitle(page, "✓ Done · build");
    await waitForTerminalLine(page, "third");
    assert.equal(await copyOutput(page), "first\nsecond\n[runwatch: attempt 2]\nthird\n");
    const attempts = await page.getByRole("region", { name: "Attempts" }).getByRole("listitem").allTextContents();
    assert.match(attempts.join("\n"), /^#1Failedexit 3.*\n#2Doneexit 0/);
  });

  await t.step("renders colours, progress bars and a full-screen program at the run's size", async () => {
    const run = await startScript(String.raw`printf '\033[38;2;255;120;0morange\033[0m\n10%%\r99%%\n%081d\n' 7; read _
      printf '\033[?1049h\033[H\033[24;75Hcorner'; read _; printf '\033[?1049lback'`);
    await using page = await openAsOwner(run.id);
    for (const [tab, lineBreak] of [["Log", ""], ["Screen", "\n"]]) {
      await page.getByRole("tab", { name: tab }).click();
      await waitForTerminalLine(page, /7$/);
      assert.equal(await readTerminalText(page), `orange\n99%\n${"0".repeat(80)}${lineBreak}7`);
      const orange = (await waitForTerminalLine(page, "orange")).locator("span", { hasText: "orange" });
      assert.equal(await orange.evaluate((span) => getComputedStyle(span).color), "rgb(255, 120, 0)");
    }
    await run.sendLine();
    await waitForTerminalLine(page, "corner");
    assert.equal(await readTerminalText(page), `${"\n".repeat(23)}${" ".repeat(74)}corner`);
    await run.sendLine();
    await waitForTerminalLine(page, "back");
    assert.match(await readTerminalText(page), /^orange\n/);
  });

  await t.step("follows the output unless the user has scrolled up, and searches, copies and downloads", async () => {
    const run = await startScript("seq 300; read _; seq 301 400; read _; seq 401 500", "--name", "count");
    await using page = await openAsOwner(run.id);
    await (await waitForTerminalLine(page, /^300$/)).click({ force: true });
    await page.keyboard.press("Home");
    await waitForTerminalLine(page, /^1$/);
    await run.sendLine();
    await page.getByText("400 lines").waitFor();
    assert.equal(`${(await readVisibleLines(page)).slice(0, 20).join("\n")}\n`, formatSequence(1, 20));
    await getButton(page, "Latest output").click();
    await run.sendLine();
    await waitForVisibleLine(page, /^500$/);
    await scrollLogByWheel(page, -1000);
    await getButton(page, "Latest output").waitFor();
    await page.keyboard.press("Control+f");
    await page.keyboard.type("123");
    await page.getByText("1 of 1", { exact: true }).waitFor();
    await waitForVisibleLine(page, /^123$/);
    assert.equal(await copyOutput(page), formatSequence(1, 500));
    await (await waitForTerminalLine(page, /^121$/)).click({ position: { x: 2, y: 8 } });
    await (await waitForTerminalLine(page, /^124$/)).click({ modifiers: ["Shift"] });
    assert.equal(await copyOutput(page), "121\n122\n123\n124");
    assert.deepEqual(await downloadLog(page), {
      name: "count.log",
      text: formatSequence(1, 500).replaceAll("\n", "\r\n"),
    });
  });

  await t.step("opens a log before it is indexed, reaches all of it, and downloads it", async () => {
    const id = await sandbox.startRun(["--no-tty", "--", "seq -f %09.0f 1000000"]);
    await sandbox.runCliOrThrow(["wait", id]);
    await using page = await openUrl("about:blank");
    // The page gets the registry's first reply, from before indexing, until the user has scrolled.
    let firstReply;
    await page.route("**/lines?tail=*", async (route) => {
      await route.fulfill({ json: await (firstReply ??= route.fetch().then((response) => response.json())) });
    });
    await page.goto(`${registry.origin}/#token=${registry.token}&run=${id}`);
    await (await waitForTerminalLine(page, /^001000000$/)).click();
    await page.getByText(/^Indexing \d+%$/).waitFor();
    assert.equal(await page.locator(".number[data-label]").count(), 0);
    await page.keyboard.press("ArrowUp");
    const unnumberedLines = await readVisibleLines(page);
    assert.equal(unnumberedLines.at(-1), "000999999");
    await page.unrouteAll({ behavior: "wait" });
    await page.getByText("1,000,000 lines").waitFor();
    assert.deepEqual(await readVisibleLines(page), unnumberedLines);
    assert.equal(await page.locator(".number").last().getAttribute("data-label"), "1000000");
    await page.getByLabel("Go to line").fill(" 654,321 ");
    await page.keyboard.press("Enter");
    const lines = await waitForVisibleLine(page, /^000654321$/);
    // The scroll range is scaled down for this many lines, but the keys still move by whole lines.
    await page.keyboard.press("ArrowDown");
    assert.deepEqual((await readVisibleLines(page)).slice(0, 5), lines.slice(1, 6));
    await page.keyboard.press("Home");
    assert.equal((await waitForVisibleLine(page, /^000000001$/))[0], "000000001");
    await page.keyboard.press("End");
    await waitForVisibleLine(page, /^001000000$/);
    assert.equal((await downloadLog(page)).text.length, 10_000_000);
  });

  await t.step("follows output above the feed's rate limit and the log's cap, and marks the gap", async () => {
    const script = "echo ready; read _; seq -f %070g 150000; read _; seq -f %070g 150001 200000";
    const run = await startScript(script, "--max-log", "4MiB");
    await using page = await openAsOwner(run.id);
    await waitForTerminalLine(page, "ready");
    await run.sendLine();
    await waitForVisibleLine(page, /^0+150000$/);
    await run.sendLine();
    await waitForVisibleLine(page, /^0+200000$/);
    const lastLines = (await copyOutput(page)).trim().split("\n").slice(-5000).map(Number);
    assert.equal(`${lastLines.join("\n")}\n`, formatSequence(195_001, 200_000));
    await page.keyboard.press("Control+f");
    await page.keyboard.type("[runwatch");
    await page.locator(".current").getByText(/of output was not kept$/).waitFor();
  });

  await t.step("closes a Stop dialog when its attempt ends, and lets the user dismiss a failure", async () => {
    const run = await startScript("echo ready; read _", "--name", "retry");
    await using page = await openAsOwner(run.id);
    await page.route("**/stop", (route) => route.fulfill({ status: 503, json: { error: "busy" } }), { times: 1 });
    await getButton(page, "Stop").click();
    await getButton(page, "Stop run").click();
    await page.getByText(/^Cannot stop the run: .*busy$/).waitFor();
    await getButton(page, "Dismiss").click();
    assert.equal(await page.getByText(/Cannot stop/).count(), 0);

    await getButton(page, "Stop").click();
    await run.sendLine();
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await sandbox.runCliOrThrow(["resume", run.id]);
    await getButton(page, "Stop").click();
    const [request] = await Promise.all([page.waitForRequest("**/stop"), getButton(page, "Stop run").click()]);
    assert.deepEqual(request.postDataJSON(), { attempt: 2 });
    await waitForTitle(page, "■ Stopped · retry");
    // A page that missed the resume sends the earlier attempt.
    await sandbox.runCliOrThrow(["resume", run.id]);
    const reply = await registry.requestJson("POST", `${SESSIONS_PATH}/${run.id}/stop`, { attempt: 2 });
    assert.deepEqual([reply.status, reply.body.error], [409, "cannot stop attempt 2: the current attempt is 3"]);
  });

  await t.step("stops the command only after confirmation, using only the keyboard", async () => {
    const run = await startScript("echo ready; read _; echo still here; sleep 600", "--name", "server");
    await using page = await openAsOwner(run.id);
    await waitForTerminalLine(page, "ready");
    await getButton(page, "Stop").press("Enter");
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await run.sendLine();
    await waitForTerminalLine(page, "still here");
    for (const key of ["Enter", "Tab", "Enter"]) await page.keyboard.press(key);
    await waitForTitle(page, "■ Stopped · server");
    assert.equal(await page.locator(":focus").last().getAttribute("aria-label"), "Output");
    assert.equal((await sandbox.getStatus(run.id)).status, "stopped");
    assert.deepEqual(sandbox.listProcesses().filter(({ command }) => command === "sleep 600"), []);
  });

  await t.step("lists a tool call's steps, and fits its output to a mobile viewport", async () => {
    const run = await createWatch({ baseUrl: registry.url, token: registry.token, timeoutMs: 60_000 })("box", {}, "ci");
    await using page = await openAsOwner(run.session, { viewport: { width: 360, height: 700 }, isMobile: true });
    for (let index = 1; index <= 250; index++) {
      run.step(`step ${index}`, "npm ci");
      run.write(`output ${index}\n`);
    }
    run.write(`${"x".repeat(70)}end\n`);
    await run.done("done");
    const { x, width, height } = await (await waitForTerminalLine(page, /^x+end$/)).boundingBox();
    assert(x + width <= 360 && height > 30, `The line ends at ${x + width} and is ${height} high`);
    const steps = page.getByRole("region", { name: "Steps" }).locator("li");
    await steps.nth(249).waitFor({ state: "attached" });
    assert.match(await steps.first().textContent(), /^step 1npm ci\d+m?s$/);
    await steps.nth(1).getByRole("button").click();
    await waitForVisibleLine(page, /^output 2$/);
    assert.equal(await page.locator("[data-line='2']").textContent(), "step 2npm cioutput 2");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  });

  await t.step("closes its connection in a hidden tab, and still receives the final status", async () => {
    const run = await startScript("echo one; read _; echo two", "--name", "hidden");
    await using page = await openAsOwner(run.id);
    await waitForTerminalLine(page, "one");
    const streamClosed = page.waitForEvent("requestfailed", (request) => request.url().includes("/stream"));
    // A headless browser has no hidden tabs, so override `document.hidden`.
    await page.evaluate(() => {
      Object.defineProperty(document, "hidden", { value: true });
      document.dispatchEvent(new Event("visibilitychange"));
    });
    await streamClosed;
    await run.sendLine();
    await waitForTitle(page, "✓ Done · hidden");
    await waitForTerminalLine(page, "two");
    assert.equal(await readTerminalText(page), "one\ntwo");
  });

  await t.step(
    "shows a reconnection notice, and neither loses nor repeats output across a registry restart",
    async () => {
      const run = await startScript("seq 100; read _; seq 101 200; read _; seq 201 300");
      await using page = await openAsOwner(run.id);
      await waitForTerminalLine(page, /^100$/);
      await registry.kill();
      await page.getByText("Reconnecting…").waitFor();
      await run.sendLine();
      await registry.start();
      await waitForTerminalLine(page, /^200$/);
      await page.getByText("Reconnecting…").waitFor({ state: "hidden" });
      await run.sendLine();
      await waitForTerminalLine(page, /^300$/);
      assert.equal(await copyOutput(page), formatSequence(1, 300));
    },
  );
});
