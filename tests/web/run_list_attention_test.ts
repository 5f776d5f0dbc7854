import assert from "node:assert/strict";
import { FaultProxy } from "../support/fault_proxy.ts";
import { NatsCluster } from "../support/nats.ts";
import { SESSIONS_PATH, startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { BROWSER_TEST_OPTIONS, getButton, readClipboard, startBrowserFixture, waitForTitle } from "./browser.ts";
import { getRunRow, readRunNames, VIEWPORTS, waitForRunOrder } from "./list_support.ts";

const QUESTION = "Drop table <users>? [y/N]";

/** Records the notifications of a page in `notifications`. They are still the browser's own. */
function recordNotifications() {
  globalThis.notifications = [];
  globalThis.Notification = class extends Notification {
    constructor(...args) {
      super(...args);
      globalThis.notifications.push(this);
    }
  };
}

Deno.test("the run list shows what needs attention", {
  ...BROWSER_TEST_OPTIONS,
  ...requirePrograms("chromium", "nats-server"),
}, async (t) => {
  await using nats = await NatsCluster.start();
  await using fixture = await startBrowserFixture();

  for (const [size, store] of [["desktop", "SQLite"], ["phone", "NATS"]] as const) {
    // The proxy serves the registry under a path prefix.
    using proxy = await FaultProxy.start("");
    const pageUrl = `${proxy.url}/runs`;
    const args = ["--url", pageUrl, ...store === "NATS" ? ["--store", nats.url] : []];
    const registry = await startRegistry(fixture.sandbox, { args });
    proxy.targetUrl = registry.origin;
    proxy.selectFault = (request) => void (request.path = request.path.replace(/^\/runs/, ""));
    const forwardRequest = proxy.selectFault;
    const patchRun = (id, body) => registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${id}`, body);
    const setActivity = (id, state, prompt?) => patchRun(id, { run: { activity: { state, prompt } } });
    const registerRun = async (title, fields = {}) => {
      const id = await registry.registerRun({ title, ...fields });
      // Runs of one millisecond would be ordered by id.
      for (const time = Date.now(); Date.now() === time;);
      return id;
    };
    const runStep = (name, test) => t.step(`${name} (${size}, ${store}, behind a proxy)`, test);

    const pipeline = await registerRun("pipeline", { status: "done" });
    const approval = await registerRun("approval", { parentSessionId: pipeline });
    const migration = await registerRun("migration");
    const server = await registerRun("server", { id: "deadbeef-0000-4000-8000-00000000cafe" });
    const suite = await registerRun("suite", { status: "done" });
    const check = await registerRun("ÜBERPRÜFUNG", { parentSessionId: suite });
    await patchRun(check, { status: "error", run: { exitCode: 3 } });
    for (let index = 0; index < 12; index++) await registerRun("case", { parentSessionId: suite, status: "done" });
    const upload = await registerRun("upload");
    await patchRun(upload, { status: "error", error: "quota exceeded" });
    await using page = await fixture.openUrl("about:blank", { ...VIEWPORTS[size], permissions: ["notifications"] });
    await page.addInitScript(recordNotifications);
    await page.goto(`${pageUrl}/#token=${registry.token}`);
    const waitForTopRuns = (...names) => waitForRunOrder(page, names, { isComplete: false });

    await runStep("has waiting runs first with their question, then live runs, and counts that filter", async () => {
      await waitForTopRuns("server", "migration", "pipeline", "approval", "upload", "suite");
      await setActivity(migration, "waiting", QUESTION);
      await setActivity(approval, "waiting", "Approve?");
      await waitForTopRuns("migration", "pipeline", "approval", "server", "upload");
      await waitForTitle(page, "(2) Waiting · Runs · runwatch");
      for (const text of ["Waiting", QUESTION]) await getRunRow(page, "migration").getByText(text).waitFor();
      await getRunRow(page, "pipeline").getByRole("link", { name: "1 nested waiting" }).waitFor();
      const counts = { "2 waiting": "migration,approval", "1 running": "server", "2 failed": "upload,ÜBERPRÜFUNG" };
      for (const [label, names] of Object.entries(counts)) {
        await getButton(page, label).click();
        await waitForRunOrder(page, names.split(","));
      }
      await getButton(page, "2 failed").click();
      await setActivity(migration, "working");
      await waitForTopRuns("pipeline", "approval", "server", "migration");
      await waitForTitle(page, "(1) Waiting · Runs · runwatch");
    });

    await runStep("shows a failed run under a green parent, its exit code, errors and start times", async () => {
      assert.deepEqual((await readRunNames(page)).slice(5, 8), ["suite", "ÜBERPRÜFUNG", "case"]);
      await getRunRow(page, "ÜBERPRÜFUNG").getByText("exit 3").waitFor();
      await getRunRow(page, "upload").getByText("quota exceeded").waitFor();
      assert.doesNotMatch(await page.locator("main").innerText(), /reported/);
      const { run } = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${upload}`);
      const startTime = getRunRow(page, "upload").locator(`time[datetime="${run.startedAt}"]:visible`);
      assert.match(await startTime.innerText(), /^\w{3} \d+, \d+:\d\d\s[AP]M$/);
      assert(await page.evaluate(() => document.documentElement.scrollWidth) <= VIEWPORTS[size].viewport.width);
      await getRunRow(page, "suite").getByRole("link", { name: "3 more nested" }).waitFor();
      await getRunRow(page, "suite").getByRole("link", { name: "1 nested failed" }).click();
      await waitForRunOrder(page, ["ÜBERPRÜFUNG"]);
      await page.goBack();
    });

    await runStep("filters without regard to case, by id only from 8 characters, and keeps the filter", async () => {
      for (const [text, ...names] of [["überprüfung", "ÜBERPRÜFUNG"], ["dead"], ["deadbeef", "server"]]) {
        await page.getByLabel("Filter").fill(text);
        await waitForRunOrder(page, names);
      }
      await waitForTitle(page, "(1) Waiting · Runs · runwatch");
      await getRunRow(page, "server").click();
      await getButton(page, "Share").click();
      await getButton(page, "Create link").click();
      await getButton(page, "Copy link").click();
      assert((await readClipboard(page)).startsWith(`${pageUrl}/#token=`));
      assert(
        (await fixture.sandbox.runCliOrThrow(["share", server, ...args.slice(2)])).startsWith(`${pageUrl}/#token=`),
      );
      await getButton(page, "Close").click();
      await page.getByRole("link", { name: "All runs" }).click();
      await waitForRunOrder(page, ["server"]);
      assert.equal(await page.getByLabel("Filter").inputValue(), "deadbeef");
    });

    await runStep("says when its rows are out of date, until a request succeeds", async () => {
      proxy.selectFault = (request) => request.path.includes("/overview") ? 503 : forwardRequest(request);
      await page.getByLabel("Filter").fill("");
      await page.getByRole("alert").getByText(/upstream detail.*out of date/).waitFor();
      proxy.selectFault = forwardRequest;
      await waitForTopRuns("pipeline");
      await page.getByRole("alert").waitFor({ state: "hidden" });
    });

    await runStep("notifies once of each later question and end, also from a run's page", async () => {
      await page.context().grantPermissions(["notifications"]);
      const readNotifications = async (count) => {
        await page.waitForFunction((count) => notifications.length >= count, count);
        return page.evaluate(() => notifications.map(({ title, body }) => `${title}: ${body}`));
      };
      const caughtUp = page.waitForResponse(/status=live/);
      await getButton(page, "Notifications off").click();
      await caughtUp;
      await getRunRow(page, "approval").click();
      await setActivity(migration, "waiting", QUESTION);
      await readNotifications(1);
      await patchRun(server, { status: "error", run: { exitCode: 7 } });
      assert.deepEqual(await readNotifications(2), [`Waiting · migration: ${QUESTION}`, "Failed · server: exit 7"]);
      await page.evaluate(() => notifications[0].dispatchEvent(new Event("click")));
      await page.getByRole("heading", { name: "migration" }).waitFor();
      await page.getByRole("link", { name: "All runs" }).click();
      await getButton(page, "Notifications on").click();
    });

    await runStep("skips no run when paging after new runs, and restores the scroll position", async () => {
      for (let index = 0; index < 75; index++) await registerRun(`job ${index}`, { status: "done" });
      await page.getByText("1–50 of 80").waitFor();
      await getButton(page, "Older").click();
      await page.getByText("51–80 of 80").waitFor();
      const olderNames = await readRunNames(page);
      assert.equal(olderNames[0], "job 26");
      for (let index = 75; index < 85; index++) await registerRun(`job ${index}`, { status: "done" });
      await page.getByText("61–90 of 90").waitFor();
      assert.deepEqual(await readRunNames(page), olderNames);

      for (const leaveRunPage of [() => page.goBack(), () => page.getByRole("link", { name: "All runs" }).click()]) {
        await getRunRow(page, "job 3").scrollIntoViewIfNeeded();
        const expectedScrollY = await page.evaluate(() => scrollY);
        assert(expectedScrollY > 300);
        await getRunRow(page, "job 3").click();
        await page.getByRole("heading", { name: "job 3" }).waitFor();
        await leaveRunPage();
        await page.getByText("61–90 of 90").waitFor();
        assert.equal(await page.evaluate(() => scrollY), expectedScrollY);
      }
      await getButton(page, "Newer").click();
      await page.getByText("11–60 of 90").waitFor();
      assert.equal((await readRunNames(page)).at(-1), "job 27");
      await getButton(page, "Newer").click();
      await page.getByText("1–50 of 90").waitFor();
      assert.deepEqual(await page.evaluate(() => notifications.length), 2);
    });
    await registry.kill();
  }
});
