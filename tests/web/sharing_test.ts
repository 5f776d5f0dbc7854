import assert from "node:assert/strict";
import { SESSIONS_PATH } from "../support/registry.ts";
import { TestTerminal } from "../support/terminal.ts";
import { BROWSER_TEST_OPTIONS, getButton, startBrowserFixture } from "./browser.ts";
import { getRunRow, VIEWPORTS, waitForRunOrder } from "./list_support.ts";

const DAY_MS = 86_400_000;

Deno.test("links, sign-ins and tabs", BROWSER_TEST_OPTIONS, async (t) => {
  await using fixture = await startBrowserFixture();
  const { sandbox, registry, openUrl, openAsOwner } = fixture;
  const id = await sandbox.startRun(["--name", "build", "--", "sleep", "600"]);
  const shareLink = await sandbox.runCliOrThrow(["share", "build"]);
  const expiredLink = await sandbox.runCliOrThrow(["share", "build", "--ttl", "1ms"]);
  const otherToken = await registry.createToken("--org", "acme", "--ttl", "2h");
  await registry.registerRun({ title: "tenant job" }, { token: otherToken });

  /** Creates a link for 7 days on the page of the run `name`, and returns its lifetime in days. */
  async function shareForOneWeek(page, name) {
    await getRunRow(page, name).click();
    await getButton(page, "Share").click();
    await page.getByLabel("Expires after").selectOption({ label: "7 days" });
    await getButton(page, "Create link").click();
    const [, token] = /token=([^&]+)/.exec(await page.getByLabel("Share link").inputValue());
    const { expiresAt } = await registry.requestOrThrow("GET", "/whoami", undefined, { token });
    return Math.round((Date.parse(expiresAt) - Date.now()) / DAY_MS);
  }

  for (const [size, options] of Object.entries(VIEWPORTS)) {
    await using page = await openUrl(`${registry.url}${size === "phone" ? "/" : ""}`, options);

    await t.step(`the base URL opens the page, and a dead link asks for a new one (${size})`, async () => {
      await page.getByLabel("Token").waitFor();
      assert.equal(page.url(), `${registry.origin}/`);
      await page.goto(expiredLink);
      await page.getByRole("alert").getByText("Ask whoever sent it").waitFor();
      assert.doesNotMatch(await page.locator("body").innerText(), /token/i);
      await getButton(page, "Sign in").click();
      await page.getByLabel("Token").fill(registry.token);
      await page.keyboard.press("Enter");
      await waitForRunOrder(page, ["build"]);
    });

    await t.step(`a signed-in tab can leave a share link or a dead link (${size})`, async () => {
      for (const leaveLink of [() => page.goBack(), () => page.getByRole("link", { name: "All runs" }).click()]) {
        await page.goto(shareLink);
        await page.getByText("Shared run, read-only").waitFor();
        await leaveLink();
        await waitForRunOrder(page, ["build"]);
      }
      await page.goto(expiredLink);
      await getButton(page, "All runs").click();
      await getRunRow(page, "build").click();
      await getButton(page, "Stop").waitFor();
      await page.goBack();
    });

    await t.step(`a link with another token asks before it replaces the sign-in (${size})`, async () => {
      const tab = await page.context().newPage();
      for (
        const [choice, tabRun, otherTabRun] of [
          ["Keep my sign-in", "build", "build"],
          ["Use in this tab only", "tenant job", "build"],
        ]
      ) {
        await tab.goto(`${registry.origin}/#token=${otherToken}`);
        await getButton(tab, choice).click();
        await waitForRunOrder(tab, [tabRun]);
        for (const [reloadedPage, name] of [[tab, tabRun], [page, otherTabRun]]) {
          await reloadedPage.reload();
          await waitForRunOrder(reloadedPage, [name]);
        }
      }
      await getButton(tab, "Sign out").click();
      await waitForRunOrder(tab, ["build"]);
      await tab.goto(`${registry.origin}/#token=${otherToken}`);
      await getButton(tab, "Switch in all tabs").click();
      await waitForRunOrder(page, ["tenant job"]);
    });

    await t.step(`the dialog says when a token's expiry shortens a link (${size})`, async () => {
      assert.equal(await shareForOneWeek(page, "tenant job"), 0);
      await page.getByRole("alert").getByText("less than 7 days").waitFor();
    });
  }

  await t.step("a link for 7 days lasts 7 days after the sign-in link that `serve` prints", async () => {
    const terminal = new TestTerminal(sandbox, ["serve", "--port", "0"], { cols: 200 });
    await terminal.waitForScreenText(/#token=\S{40}/);
    await using page = await openUrl(/http\S+#token=\S+/.exec(terminal.rawOutput)[0]);
    assert.equal(await shareForOneWeek(page, "build"), 7);
    assert.equal(await page.getByText("less than").count(), 0);
  });

  await t.step("with 8 visible pages, each stays up to date and Stop works", async () => {
    await using firstPage = await openAsOwner(id);
    await getButton(firstPage, "Stop").waitFor();
    const runPages = [firstPage], listPages = [];
    for (let index = 1; index < 8; index++) {
      const tab = await firstPage.context().newPage(), isList = index % 2 === 0;
      await tab.goto(`${registry.origin}/${isList ? "" : `#run=${id}`}`);
      await (isList ? getRunRow(tab, "build") : getButton(tab, "Stop")).waitFor();
      (isList ? listPages : runPages).push(tab);
    }
    await getButton(firstPage, "Stop").click();
    await getButton(firstPage, "Stop run").click();
    for (const tab of runPages) await tab.waitForFunction(() => document.title.includes("Stopped"));
    for (const tab of listPages) await getRunRow(tab, "build").getByText("Stopped").waitFor();
    assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`)).status, "stopped");
  });
});
