import assert from "node:assert/strict";
import { SESSIONS_PATH } from "../support/registry.ts";
import { BROWSER_TEST_OPTIONS, getButton, startBrowserFixture, waitForTerminalLine } from "./browser.ts";
import { getRunRow, waitForRunOrder } from "./list_support.ts";

Deno.test("the run list", BROWSER_TEST_OPTIONS, async (t) => {
  await using fixture = await startBrowserFixture();
  const { sandbox, registry, openAsOwner, startScript } = fixture;
  await using page = await openAsOwner();
  const getRow = (name) => getRunRow(page, name);
  const waitForRunNames = (...names) => waitForRunOrder(page, names);

  await t.step("suggests a working sample command, and shows its run without a reload", async () => {
    const sample = await page.locator(".sample").textContent();
    const [, script] = /^runwatch run -d -- '(.*)'$/.exec(sample);
    const id = await sandbox.startRun(["--name", "first", "--", script]);
    await getRow("first").getByText(/^\w{3} \w{3} +\d+ \d\d:/).waitFor();
    await sandbox.runCliOrThrow(["terminate", id]);
    await getRow("first").getByText("Stopped").waitFor();
    await sandbox.runCliOrThrow(["rm", id]);
    await page.getByText("No runs yet").waitFor();
  });

  await t.step("keeps a run's last line, duration and status up to date, and preserves the focus", async () => {
    const run = await startScript("echo one; read _; echo two; read _; exit 2", "--name", "build");
    await getRow("build").getByText("one", { exact: true }).waitFor();
    await getRow("build").getByText("Waiting", { exact: true }).waitFor();
    assert.match(await getRow("build").textContent(), /^Waitingbuildstty -echo; echo one.*exit 2onepty/);
    await getRow("build").getByRole("link").focus();
    const time = await getRow("build").locator(".duration").textContent();
    await getRow("build").locator(".duration").filter({ hasNotText: new RegExp(`^${time}$`) }).waitFor();
    await run.sendLine();
    await getRow("build").getByText("two", { exact: true }).waitFor();
    await run.sendLine();
    await getRow("build").getByText("Failed").waitFor();
    await page.keyboard.press("Enter");
    await waitForTerminalLine(page, "two");
    await page.getByRole("link", { name: "All runs" }).click();
  });

  await t.step("nests children under their parent, and filters by status and text at any depth", async () => {
    const parent = await registry.registerRun({ title: "release", host: "box-7" });
    await registry.registerRun({ title: "later" });
    const child = await registry.registerRun({ title: "upload", parentSessionId: parent });
    await registry.registerRun({ title: "chunk", parentSessionId: child });
    await waitForRunNames("later", "release", "upload", "chunk", "build");
    const getLeftOffset = async (name) => (await getRow(name).getByRole("link").boundingBox()).x;
    assert(
      await getLeftOffset("release") < await getLeftOffset("upload") &&
        await getLeftOffset("upload") < await getLeftOffset("chunk"),
    );
    await getRow("release").getByText("box-7").waitFor();

    await page.getByLabel("Status").selectOption("error");
    await waitForRunNames("build");
    await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${child}`, { status: "error" });
    await waitForRunNames("upload", "build");
    await page.getByLabel("Filter").fill(" UPL ");
    await waitForRunNames("upload");
    await page.reload();
    await waitForRunNames("upload");
    await page.getByLabel("Filter").fill("50% & #");
    await page.getByText("No run matches.").waitFor();
  });

  await t.step("paginates, and restores the page on Back", async () => {
    for (let index = 0; index < 60; index++) await registry.registerRun({ title: `job ${index}` });
    await page.getByLabel("Filter").fill("");
    await page.getByLabel("Status").selectOption("");
    await page.getByText("1–50 of 63").waitFor();
    const names = await page.locator("tbody .name").allTextContents();
    await getButton(page, "Older").click();
    await page.getByText("51–63 of 63").waitFor();
    names.push(...await page.locator("tbody .name").allTextContents());
    assert.deepEqual([names.length, new Set(names).size], [65, 65]);
    await getRow("build").click();
    await waitForTerminalLine(page, "two");
    await page.goBack();
    await page.getByText("51–63 of 63").waitFor();
    await getButton(page, "Newer").click();
    await page.getByText("1–50 of 63").waitFor();
  });

  await t.step("shows runs that started while the registry was down", async () => {
    await registry.kill();
    await page.getByText("Reconnecting…").waitFor();
    await startScript("echo meanwhile; sleep 600", "--name", "unseen");
    await registry.start();
    await getRow("unseen").getByText("meanwhile", { exact: true }).waitFor();
    await page.getByText("Reconnecting…").waitFor({ state: "hidden" });
  });
});
