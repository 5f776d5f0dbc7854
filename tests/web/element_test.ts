import assert from "node:assert/strict";
import { createRelay, createWatch } from "../../mod.ts";
import { SESSIONS_PATH } from "../support/registry.ts";
import { formatSequence } from "../support/seq.ts";
import { HanzoRegistry } from "../watch/behaviour/hanzo_registry.ts";
import {
  BROWSER_TEST_OPTIONS,
  copyOutput,
  downloadLog,
  getButton,
  readTerminalText,
  startBrowserFixture,
  waitForTerminalLine,
  waitForVisibleLine,
} from "./browser.ts";

const ROOT = new URL("../../", import.meta.url).pathname;

Deno.test("<run-watch> behind createRelay", BROWSER_TEST_OPTIONS, async (t) => {
  await using fixture = await startBrowserFixture();
  const { sandbox, registry, openUrl, startScript } = fixture;
  // A chat server that serves a copy of the script, has a strict security policy and requires its own header.
  const script = await (await fetch(`${registry.origin}/run-watch.js`)).text();
  const deniedSessions = new Set();
  const relay = createRelay({
    baseUrl: registry.url,
    credential: (request, { session }) =>
      request.headers.get("Authorization") === "Bearer ada" && !deniedSessions.has(session) && registry.token,
  });
  const hanzo = await HanzoRegistry.start();
  sandbox.cleanup.defer(() => hanzo.close());
  const hanzoRelay = createRelay({ baseUrl: hanzo.url, credential: () => "token" });
  const serverController = new AbortController();
  const chat = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {}, signal: serverController.signal },
    (request) => {
      if (request.url.includes("/runs/")) return relay(request);
      if (request.url.includes("/hanzo/")) return hanzoRelay(request);
      if (request.url.endsWith(".js")) return new Response(script, { headers: { "Content-Type": "text/javascript" } });
      const headers = { "Content-Type": "text/html", "Content-Security-Policy": "default-src 'self'" };
      return new Response('<!DOCTYPE html><script src="/run-watch.js"></script><body>', { headers });
    },
  );
  sandbox.cleanup.defer(() => serverController.abort());

  async function openChat(sessions: string[], user = "ada") {
    const page = await openUrl(`http://127.0.0.1:${chat.addr.port}/`);
    await page.evaluate(([sessions, user]) => {
      globalThis.receivedEvents = [];
      for (const name of ["status", "output", "end", "error"]) {
        addEventListener(
          `run-${name}`,
          ({ detail }) => receivedEvents.push(`${name} ${detail.status ?? detail.text.trim()}`),
        );
      }
      for (const session of sessions) {
        const settings = { relay: "/runs/", session, headers: { Authorization: `Bearer ${user}` } };
        document.body.append(Object.assign(document.createElement("run-watch"), settings));
      }
    }, [sessions, user]);
    return page;
  }
  const waitForEvent = async (page, expectedEvent) =>
    (await page.waitForFunction((event) => receivedEvents.includes(event) && receivedEvents, expectedEvent))
      .jsonValue();

  await t.step("shows a run live, emits events, downloads and stops it", async () => {
    const run = await startScript("printf one; exec sleep 600");
    await using page = await openChat([run.id]);
    await waitForTerminalLine(page, "one");
    assert.equal((await downloadLog(page)).text, "one");
    await getButton(page, "Stop").click();
    await getButton(page, "Stop run").click();
    assert.deepEqual(await waitForEvent(page, "end stopped"), [
      "status running",
      "output one",
      "status stopped",
      "end stopped",
    ]);
    assert.equal(await page.locator("run-watch").getAttribute("status"), "stopped");
    assert.equal((await sandbox.getStatus(run.id)).status, "stopped");
  });

  await t.step("is compact, reads its theme from CSS variables, and survives a DOM move", async () => {
    const run = await startScript("seq 100");
    await sandbox.runCliOrThrow(["wait", run.id]);
    await using page = await openChat([run.id]);
    const element = page.locator("run-watch");
    const events = await waitForEvent(page, "end done");
    const lastLine = await waitForTerminalLine(page, /^100$/);
    const [frame, line] = [await page.locator(".scroller").boundingBox(), await lastLine.boundingBox()];
    assert.deepEqual([frame.height / line.height, line.y + line.height], [12, frame.y + frame.height]);

    await element.evaluate((element) => {
      document.body.append(element);
      element.style.setProperty("--run-watch-terminal-color", "rgb(255, 255, 0)");
    });
    await page.waitForFunction(() => {
      const rows = document.querySelector("run-watch").shadowRoot.querySelector(".text");
      return getComputedStyle(rows).color === "rgb(255, 255, 0)";
    });
    await page.waitForFunction(() =>
      document.querySelector("run-watch").shadowRoot.querySelector(".scroller").scrollTop
    );
    await waitForVisibleLine(page, /^100$/);
    assert.deepEqual([await copyOutput(page), await waitForEvent(page, "end done")], [
      formatSequence(1, 100),
      events,
    ]);
  });

  await t.step("shows its last lines when a <details> opens, and an unfinished line when it narrows", async () => {
    const id = await registry.registerRun();
    await registry.appendLog(id, `${formatSequence(1, 99)}${"x".repeat(90)}end`);
    await using page = await openChat([]);
    await page.evaluate((session) => {
      const settings = { relay: "/runs", session, headers: { Authorization: "Bearer ada" } };
      const details = document.body.appendChild(document.createElement("details"));
      details.append(Object.assign(document.createElement("run-watch"), settings));
    }, id);
    await waitForEvent(page, "status running");
    await page.locator(".summary", { hasText: "100 lines" }).waitFor({ state: "attached" });
    await page.evaluate(() => document.querySelector("details").open = true);
    assert.deepEqual((await waitForVisibleLine(page, /end$/)).slice(0, -1).join("\n"), formatSequence(89, 99).trim());
    await page.setViewportSize({ width: 320, height: 600 });
    assert.equal((await waitForVisibleLine(page, /end$/)).at(-1), `${"x".repeat(90)}end`);
    assert.equal(await page.locator(".scroller").evaluate((box) => box.scrollWidth - box.clientWidth), 0);
  });

  await t.step("follows a resumed run to its screen, and drops its status after a 403", async () => {
    const run = await startScript("exit 3");
    await using page = await openChat([run.id]);
    await waitForEvent(page, "end error");
    await sandbox.runCliOrThrow(["resume", run.id, "--", "sh", "-c", "seq 50 | less"]);
    await page.locator("run-watch[status=running]").waitFor();
    await page.locator(".xterm-rows > div", { hasText: /^23$/ }).waitFor();
    deniedSessions.add(run.id);
    await sandbox.runCliOrThrow(["send", run.id, "--key", "Space"]);
    await waitForEvent(page, "error 403");
    assert.equal(await page.locator("run-watch").getAttribute("status"), null);
    assert.equal(await page.locator("header").getByText(/^(Running|Waiting)$/).count(), 0);
  });

  await t.step("renders and searches the output itself on a Hanzo registry", async () => {
    const run = await createWatch({ baseUrl: hanzo.url, token: "token", timeoutMs: 60_000 })("box", {}, "ci");
    await using page = await openChat([]);
    await page.evaluate((session) => {
      document.body.append(Object.assign(document.createElement("run-watch"), { relay: "/hanzo", session }));
    }, run.session);
    await waitForEvent(page, "status running");
    run.step("install", "npm ci");
    run.write(`10%\r99%\n${formatSequence(1, 300)}`);
    await run.done("done");
    await waitForEvent(page, "end done");
    await waitForVisibleLine(page, /^300$/);
    await getButton(page, "Search").click();
    await page.keyboard.type("99%");
    await waitForVisibleLine(page, /^99%$/);
    assert.equal(await page.locator(".current").textContent(), "installnpm ci99%");
    assert.equal(await copyOutput(page), `99%\n${formatSequence(1, 300)}`);
  });

  await t.step("updates 20 elements on one page, also after the registry restarts", async () => {
    const ids = await Promise.all(Array.from({ length: 20 }, () => registry.registerRun()));
    await using page = await openChat(ids);
    await page.setViewportSize({ width: 800, height: 2400 });
    for (const phase of ["before", "after"]) {
      if (phase === "after") await registry.restart();
      await Promise.all(ids.map((id, index) => registry.appendLog(id, `${phase} ${index}\n`)));
      for (const index of ids.keys()) {
        await waitForTerminalLine(page.locator("run-watch").nth(index), `${phase} ${index}`);
      }
    }
    for (const index of ids.keys()) {
      assert.equal(await readTerminalText(page.locator("run-watch").nth(index)), `before ${index}\nafter ${index}`);
    }
    await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${ids[19]}`, { status: "done" });
    await waitForEvent(page, "end done");
  });

  await t.step("displays the relay's 403 error, and renders nothing for an unwatched run", async () => {
    await using page = await openChat([await registry.registerRun(), ""], "bob");
    await page.getByText("You do not have access to this run.").waitFor();
    assert.deepEqual(await waitForEvent(page, "error 403"), ["error 403"]);
    assert.equal((await page.locator("run-watch").last().boundingBox()).height, 0);
  });

  await t.step("works in the example chat server", async () => {
    const example = ["run", "-A", "--no-check", "-c", `${ROOT}deno.json`, `${ROOT}docs/examples/deno_server.ts`];
    const server = sandbox.spawnCli(["sh", "-c", "echo from the tool; sleep 600"], {
      program: [Deno.execPath(), ...example],
      env: {
        DENO_DIR: Deno.env.get("DENO_DIR") ?? `${Deno.env.get("HOME")}/.cache/deno`,
        PORT: "0",
        RUNWATCH_URL: registry.url,
        RUNWATCH_TOKEN: registry.token,
      },
    });
    await using page = await openUrl((await server.stdout.waitForText(/http:\S+(?=\n)/))[0]);
    await getButton(page, "Call the tool").click();
    await waitForTerminalLine(page, "from the tool");
    await getButton(page, "Stop").click();
    await getButton(page, "Stop run").click();
    await page.locator("run-watch[status=stopped]").waitFor();
    await registry.kill();
    await getButton(page, "Call the tool").click();
    await page.getByRole("alert").getByText("The tool runs unwatched").waitFor();
    await page.reload();
    await page.getByRole("alert").getByText("Cannot load run-watch.js").waitFor();
  });
});
