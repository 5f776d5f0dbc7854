import assert from "node:assert/strict";
import { FaultProxy } from "../support/fault_proxy.ts";
import { NatsCluster } from "../support/nats.ts";
import { startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { formatSequence } from "../support/seq.ts";
import { waitUntil } from "../support/wait.ts";
import {
  BROWSER_TEST_OPTIONS,
  copyOutput,
  getButton,
  readTerminalText,
  readVisibleLines,
  startBrowserFixture,
  waitForTerminalLine,
  waitForVisibleLine,
} from "./browser.ts";
import { VIEWPORTS } from "./list_support.ts";

const VIM_SCRIPT = `function Animate(timer)
  for index in range(4000)
    call setline(23, repeat(nr2char(97 + index % 26), 75))
    redraw
  endfor
  call setline(23, 'finished')
endfunction
call timer_start(0, 'Animate')
`;

Deno.test("a run's log, screen and input", {
  ...BROWSER_TEST_OPTIONS,
  ...requirePrograms("chromium", "nats-server", "less", "vim"),
}, async (t) => {
  await using nats = await NatsCluster.start();
  await using fixture = await startBrowserFixture();
  const { sandbox } = fixture;

  for (const [size, store] of [["desktop", "SQLite"], ["phone", "NATS"]] as const) {
    using proxy = await FaultProxy.start("");
    const storeArgs = store === "NATS" ? ["--store", nats.url] : [];
    const registry = await startRegistry(sandbox, { args: ["--url", proxy.url, "--allow-input", ...storeArgs] });
    proxy.targetUrl = registry.origin;
    const inputToken = await registry.createToken("--input");
    const runStep = (name, test) => t.step(`${name} (${size}, ${store}, behind a proxy)`, test);
    const startRun = (script) =>
      sandbox.startRun([...store === "NATS" ? ["--registry", registry.url, "--allow-input"] : [], "--", script], {
        env: { RUNWATCH_TOKEN: registry.token },
      });
    const openRun = (id, token = registry.token, parameters = "") =>
      fixture.openUrl(`${proxy.url}/#token=${token}&run=${id}${parameters}`, VIEWPORTS[size]);
    const listInputRequests = () => proxy.requests.filter(({ path }) => path.endsWith("/input"));

    await runStep("searches, links to and scrolls 300,000 lines, and keeps the lines before redraws", async () => {
      const id = await startRun(String.raw`seq 120; echo 'Error: disk <b>full'; seq -f 'build %g' 122 300000
        echo warning; seq 3000 | tr '\n' '\r'; echo; clear; echo second error`);
      await using page = await openRun(id);
      const lastLines = await waitForVisibleLine(page, /^second error$/);
      assert.deepEqual(lastLines.slice(-4), ["build 300000", "warning", "3000", "second error"]);
      await page.getByText("300,003 lines").waitFor();

      await getButton(page, "Search").click();
      await page.keyboard.type("error");
      await page.getByText("1 of 2", { exact: true }).waitFor();
      await waitForVisibleLine(page, /^Error: disk <b>full$/);
      assert.equal(await page.locator(".current[data-line='121'] mark").textContent(), "Error");
      const copiedLines = (await copyOutput(page)).trimEnd().split("\n");
      assert.deepEqual([copiedLines.length, copiedLines[0], copiedLines.at(-1)], [
        20_000,
        "build 280004",
        "second error",
      ]);
      await getButton(page, "Next match").click();
      await waitForVisibleLine(page, /^second error$/);
      await page.getByRole("switch", { name: "Match case" }).click();
      await page.getByText("1 of 1", { exact: true }).waitFor();
      await page.getByRole("switch", { name: "Regular expression" }).click();
      await page.getByLabel("Find in output").fill("(");
      await page.getByText("Invalid regular expression").waitFor();
      await page.getByLabel("Find in output").fill("^build 15000[01]$");
      await waitForVisibleLine(page, /^build 150000$/);
      await getButton(page, "Close search").click();

      await page.locator("[data-line='150000'] .number").click();
      await page.locator("[data-line='150002'] .number").click({ modifiers: ["Shift"] });
      assert.equal(page.url(), `${proxy.url}/#run=${id}&line=150000-150002`);
      await page.reload();
      await page.locator(".selected[data-line='150002']").waitFor();
      assert.equal(await copyOutput(page), "build 150000\nbuild 150001\nbuild 150002\n");
      await page.getByRole("switch", { name: "Timestamps" }).click();
      assert.match(await page.locator(".time:visible").first().getAttribute("data-label"), /^\d\d:\d\d:\d\d$/);
      await page.getByRole("switch", { name: "Timestamps" }).click();

      // The scrollbar's position maps to a line, and a scroll from there is exact.
      await page.locator(".scroller").evaluate((scroller) => scroller.scrollTop = scroller.scrollHeight / 4);
      const [topLine] = await waitForVisibleLine(page, /^build 7[45]\d{3}$/);
      await page.locator(".scroller").evaluate((scroller) => {
        scroller.scrollTop -= 150 * scroller.querySelector(".row").offsetHeight;
      });
      const expectedLine = `build ${topLine.split(" ")[1] - 150}`;
      await waitUntil(expectedLine, async () => (await readVisibleLines(page))[0] === expectedLine);
      assert(await page.locator(".row").count() < 200);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), VIEWPORTS[size].viewport.width);
    });

    await runStep("shows what `logs --screen` prints, and the attempt after a killed pager", async () => {
      const id = await startRun("seq 500 | less");
      await using page = await openRun(id);
      const waitForTrueScreen = (pattern) => {
        let expected, actual;
        return waitUntil(() => `the page ${JSON.stringify(actual)} to equal ${JSON.stringify(expected)}`, async () => {
          expected = (await sandbox.runCli(["logs", id, "--screen"])).stdout.trimEnd();
          return pattern.test(expected) && (actual = await readTerminalText(page)) === expected;
        });
      };
      await waitForTerminalLine(page, /^23$/);
      await sandbox.runCliOrThrow(["send", id, "--key", "Space"]);
      await waitForTrueScreen(new RegExp(`^${formatSequence(24, 46)}`));
      assert.equal(await page.getByRole("tab", { selected: true }).textContent(), "Screen");
      if (store === "NATS") return;

      Deno.kill(sandbox.listProcesses().find(({ command }) => command === "less").pid, "SIGKILL");
      await sandbox.runCli(["wait", id]);
      // After its first screen, vim redraws only one row, for more than 256 KiB.
      await Deno.writeTextFile(`${sandbox.directory}/edit.vim`, VIM_SCRIPT);
      const script = "seq 601 700; read _; seq 50 > file; vim -u NONE -N -n -S edit.vim file";
      await sandbox.runCliOrThrow(["resume", id, "--", "sh", "-c", script]);
      assert.equal((await waitForVisibleLine(page, /^700$/)).at(-1), "700");
      await page.getByRole("region", { name: "Attempts" }).getByRole("button", { name: "#2" }).click();
      await page.locator(".divider", { hasText: "Attempt 2" }).waitFor();
      await waitForVisibleLine(page, /^601$/);
      await sandbox.runCliOrThrow(["send", id, "go"]);
      await sandbox.runCliOrThrow(["wait", id, "--for", "finished"]);
      assert((await sandbox.getStatus(id)).logBytes > 256 * 1024);
      await page.reload();
      await waitForTerminalLine(page, "finished");
      await waitForTrueScreen(new RegExp(`^${formatSequence(1, 22)}finished`));
      await sandbox.runCliOrThrow(["send", id, "G", "--key", "Escape"]);
      await waitForTrueScreen(/\n50$/m);
    });

    await runStep("types into the run, but only with a token that permits it", async () => {
      const id = await startRun(String.raw`printf 'Name? '; read name; printf 'Deploy? [y/N] '; read reply
        stty -echo; printf 'Password: '; read secret; echo; echo "$name $reply $(echo "$secret" | wc -c)"
        stty -icanon; read_keys() { head -c "$1" | od -An -c; }; printf 'keys\n'; read_keys 6; sleep 600`);
      await using readOnlyPage = await openRun(id);
      await readOnlyPage.locator(".question", { hasText: "Name?" }).waitFor();
      assert.equal(await readOnlyPage.getByLabel(/^(Answer|Terminal input)$/).count(), 0);
      await readOnlyPage.close();

      await using page = await openRun(id, inputToken);
      const waitForQuestion = (text) => page.locator(".question", { hasText: text }).waitFor({ state: "attached" });
      await waitForQuestion("Name?");
      if (size === "desktop") {
        await waitForTerminalLine(page, "Name?");
        await page.getByRole("region", { name: "Screen" }).click();
        await page.keyboard.type("the quick brown fox\n");
        await waitForQuestion("Deploy?");
        await page.keyboard.type("y\n");
        await waitForQuestion("Password:");
        await page.keyboard.type("hunter2\n");
      } else {
        const field = page.getByLabel("Answer");
        await field.fill("ada");
        await sandbox.runCliOrThrow(["send", id, "the quick brown fox"]);
        await waitForQuestion("Deploy?");
        await getButton(page, "Send").tap();
        await page.getByText(/^Your input was not typed/).waitFor();
        await getButton(page, "Dismiss").tap();
        await field.fill("y");
        await field.press("Enter");
        await waitForQuestion("Password:");
        assert.deepEqual([await field.getAttribute("type"), await field.inputValue()], ["password", ""]);
        await field.fill("hunter2");
        await getButton(page, "Send").tap();
      }
      await waitForTerminalLine(page, "the quick brown fox y 8");
      await waitForQuestion("keys");
      const pressKey = (name, key = name) =>
        size === "desktop" ? page.keyboard.press(key) : getButton(page, name).tap();
      await pressKey("Up", "ArrowUp");
      for (const key of ["Tab", "Escape", "Enter"]) await pressKey(key);
      await waitForTerminalLine(page, /033\s+\[\s+A\s+\\t\s+033\s+\\n/);
      assert.doesNotMatch(await readTerminalText(page), /hunter2|ada/);

      // Input whose reply is lost is reported, and not sent again.
      const requestCount = listInputRequests().length;
      proxy.selectFault = ({ path }) => path.endsWith("/input") ? 504 : undefined;
      await pressKey("Left", "ArrowLeft");
      await page.getByText(/^Your input may not have been typed/).waitFor();
      proxy.selectFault = () => undefined;
      await pressKey("Ctrl-C", "Control+c");
      await page.locator("header").getByText("exit 130").waitFor();
      assert.equal(listInputRequests().length, requestCount + 2);
      assert.equal(await page.getByLabel(/^(Answer|Terminal input)$/).filter({ visible: true }).count(), 0);
    });

    if (size !== "desktop") continue;
    await runStep("shows the screen of a program that redraws the main screen, and then its log", async () => {
      const id = await startRun(
        String.raw`stty -echo; draw() { printf '\033[H'; seq -f "$1 %g" 23 | sed 's/$/\x1b[K/'; }
        draw first; read _; draw second; read _; seq 100; read _`,
      );
      await using page = await openRun(id);
      for (const [tab, line] of [["Log", "first 23"], ["Screen", "second 23"], ["Log", /^100$/]]) {
        await page.getByRole("tab", { name: tab, selected: true }).waitFor();
        await waitForTerminalLine(page, line);
        await sandbox.runCliOrThrow(["send", id, "go"]);
      }
    });

    await runStep("does not answer a program's queries from the live terminal", async () => {
      const queries = String
        .raw`\033[c\033[>c\033[5n\033[6n\033[?6n\033[?1$p\033[4$p\033]11;?\007\033P$qm\033\\\033[?25;1004h`;
      const id = await startRun(`stty -echo; echo ready; read _; printf '${queries}\\n'; echo asked; sleep 600`);
      await using page = await openRun(id, inputToken);
      await waitForTerminalLine(page, "ready");
      const requestCount = listInputRequests().length;
      await sandbox.runCliOrThrow(["send", id, "go"]);
      await waitForTerminalLine(page, "asked");
      await page.getByRole("region", { name: "Screen" }).click();
      await page.keyboard.type("x");
      await proxy.waitForRequests(() => listInputRequests().length > requestCount);
      assert.equal(JSON.parse(listInputRequests()[requestCount].body).text, "x");
    });
  }
});
