import assert from "node:assert/strict";
import { BackendSandbox } from "../../backends/support.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { DETACH_KEY, TestTerminal } from "../../support/terminal.ts";

/** A script that prints each input line followed by the terminal's rows and columns. */
const PRINT_SIZE_SCRIPT = 'echo ready; while read x; do echo "$x $(stty size)"; done';

Deno.test("attach replays earlier output, forwards input, detaches, and exits when the run ends", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["seq 100; echo ready; read x; echo got $x; read x; exit 3"]);
  const firstViewer = new TestTerminal(sandbox, ["attach", id]);
  await firstViewer.waitForScreenText("ready");
  assert.match(firstViewer.getScreenText(true), /^1\n2\n[^]*\n100\nready$/m);
  firstViewer.typeText("abc\r");
  await firstViewer.waitForScreenText("got abc");
  firstViewer.typeText(DETACH_KEY);
  assert.equal(await firstViewer.waitForExit(), 0);
  assert(firstViewer.isTermiosRestored());
  const secondViewer = new TestTerminal(sandbox, ["attach", id, "--json"]);
  await secondViewer.waitForScreenText("got abc");
  secondViewer.typeText("\r");
  assert.equal(await secondViewer.waitForExit(), 0);
  assert.match(secondViewer.getScreenText(), /exit 3[^]*"method": "PTY_ATTACH"/);
  const { code, stderr } = await sandbox.runCli(["attach", id]);
  assert.equal(code, 1);
  assert.match(stderr, /no longer exists.*resume.*status.*logs/);
});

Deno.test("attach --read-only forwards no input, signal or resize", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady([PRINT_SIZE_SCRIPT]);
  const viewer = new TestTerminal(sandbox, ["attach", id, "--read-only"], { cols: 50, rows: 10 });
  await viewer.waitForScreenText("ready");
  viewer.resize(60, 12);
  await sandbox.runCliOrThrow(["send", id, "a"]);
  await viewer.waitForScreenText("a 24 80");
  viewer.typeText("typed\r\x03");
  assert.equal(await viewer.waitForExit(), 0);
  await sandbox.runCliOrThrow(["send", id, "b"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "b 24 80"]);
  assert.doesNotMatch(await sandbox.runCliOrThrow(["logs", id]), /typed/);
});

Deno.test("the pty size follows the most recently active viewer", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady([PRINT_SIZE_SCRIPT]);
  const wideViewer = new TestTerminal(sandbox, ["attach", id], { cols: 120, rows: 40 });
  await wideViewer.waitForScreenText("ready");
  const narrowViewer = new TestTerminal(sandbox, ["attach", id], { cols: 60, rows: 20 });
  await narrowViewer.waitForScreenText("ready");
  await sandbox.runCliOrThrow(["send", id, "a"]);
  await wideViewer.waitForScreenText("a 20 60");
  wideViewer.typeText("b\r");
  await narrowViewer.waitForScreenText("b 40 120");
});

Deno.test("a terminal resize sends SIGWINCH and the new size to the command", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["trap 'stty size' WINCH; echo ready; while :; do sleep 600 & wait; done"]);
  const terminal = new TestTerminal(sandbox, ["attach", id]);
  await terminal.waitForScreenText("ready");
  terminal.resize(99, 33);
  await terminal.waitForScreenText("33 99");
});

const FULL_SCREEN_SEQUENCE = String
  .raw`\033[?1049h\033[?25l\033[?1002h\033[?2004h\033[?1h\033[>1u\033[5;10H\033[1;31mready\033[0m\033[7;3H`;

Deno.test("attach restores the cells, colours, cursor and modes of a program that drew once", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady([`echo before; printf '${FULL_SCREEN_SEQUENCE}'; read x`]);
  const terminal = new TestTerminal(sandbox, ["attach", id], { cols: 100, rows: 30 });
  await terminal.waitForScreenText("ready");
  await sandbox.runCliOrThrow(["send", id, "--no-enter", "z"]);
  await terminal.waitForScreenText("z");
  assert.equal(terminal.getScreenText(), "\n\n\n\n         ready\n\n  z");
  const { active, normal } = terminal.xterm.buffer, cell = active.getLine(4)!.getCell(9)!;
  assert.deepEqual([active.type, cell.getFgColor(), !!cell.isBold()], ["alternate", 1, true]);
  assert.equal(normal.getLine(normal.baseY)!.translateToString(true), "before");
  assert.partialDeepStrictEqual(terminal.xterm.modes, {
    mouseTrackingMode: "drag",
    bracketedPasteMode: true,
    applicationCursorKeysMode: true,
  });
});

const CLOSE_TRIGGERS: Record<string, (terminal: TestTerminal, sandbox: BackendSandbox, id: string) => unknown> = {
  "the detach key": (terminal) => terminal.typeText(DETACH_KEY),
  "the detach key in the kitty keyboard protocol, with Num Lock": (terminal) => terminal.typeText("\x1b[92;133u"),
  "the detach key under modifyOtherKeys": (terminal) => terminal.typeText("\x1b[27;5;92~"),
  "SIGTERM": (terminal) => Deno.kill(terminal.pid, "SIGTERM"),
  "the run is terminated": (_, sandbox, id) => sandbox.runCliOrThrow(["terminate", id]),
  "the supervisor is killed": async (_, sandbox, id) =>
    Deno.kill((await sandbox.getStatus(id)).supervisorPid, "SIGKILL"),
};

for (const [triggerName, triggerClose] of Object.entries(CLOSE_TRIGGERS)) {
  Deno.test(`terminal modes and termios are restored after ${triggerName}`, async () => {
    await using sandbox = new BackendSandbox();
    const id = await sandbox.startUntilReady([`printf '${FULL_SCREEN_SEQUENCE}'; read x`]);
    const terminal = new TestTerminal(sandbox, ["attach", id]);
    const modes = { ...terminal.xterm.modes };
    await terminal.waitForScreenText("ready");
    await triggerClose(terminal, sandbox, id);
    assert.equal(await terminal.waitForExit(), triggerName === "SIGTERM" ? 143 : 0);
    assert.deepEqual([terminal.xterm.buffer.active.type, { ...terminal.xterm.modes }], ["normal", modes]);
    const laterOutput = terminal.rawOutput.slice(terminal.rawOutput.indexOf("\x1b[>1u"));
    assert(laterOutput.includes("\x1b[<1u") && laterOutput.includes("\x1b[?25h") && terminal.isTermiosRestored());
  });
}

Deno.test("--detach-key forwards the default detach key to the command", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["stty raw; echo ready; head -c 1 | od -An -tx1; sleep 600"]);
  const terminal = new TestTerminal(sandbox, ["attach", id, "--detach-key", "Ctrl+Q"]);
  await terminal.waitForScreenText("ready");
  terminal.typeText(DETACH_KEY);
  await terminal.waitForScreenText(" 1c");
  terminal.typeText("\x11");
  assert.equal(await terminal.waitForExit(), 0);
});

Deno.test("a stalled viewer blocks neither the run nor other viewers, and resynchronizes", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startUntilReady(["echo ready; read x; seq 2000000; echo finished; read x"]);
  const [stalledViewer, activeViewer] = [1, 2].map(() => new TestTerminal(sandbox, ["attach", id]));
  await Promise.all([stalledViewer.waitForScreenText("ready"), activeViewer.waitForScreenText("ready")]);
  stalledViewer.isStalled = true;
  activeViewer.typeText("\r");
  await activeViewer.waitForScreenText("2000000\nfinished");
  stalledViewer.isStalled = false;
  await stalledViewer.waitForScreenText("2000000\nfinished");
  assert.equal(stalledViewer.getScreenText(), activeViewer.getScreenText());
  assert(stalledViewer.rawOutput.length < 3 << 20);
});

Deno.test("attach restores cells that were drawn before megabytes of partial updates", async () => {
  await using sandbox = new BackendSandbox();
  const updates = String.raw`awk 'BEGIN { for (i = 1; i <= 500000; i++) printf "\033[3;1Hcount %d", i }'`;
  const id = await sandbox.startUntilReady([
    String.raw`printf '\033[?1049hheader'; ${updates}; printf '\033[5;1Hready'; read x`,
  ]);
  const terminal = new TestTerminal(sandbox, ["attach", id]);
  await terminal.waitForScreenText("ready");
  assert.equal(terminal.getScreenText(), "header\n\ncount 500000\n\nready");
});

/** A script that sends the CPR and DA1 queries, then prints all input that it receives before a ".". */
const QUERY_SCRIPT = String
  .raw`printf '\033[3;7H\033[6n\033[c'; IFS= read -r -d c first; echo ready; IFS= read -r -d . rest; printf 'received %q\n' "$first$rest"`;

Deno.test(
  "a terminal query gets exactly one reply, with zero or several viewers attached",
  requirePrograms("bash"),
  async () => {
    await using sandbox = new BackendSandbox();
    const expectedReply = String.raw`received $'\E[3;7R\E[?1;2'`;
    const id = await sandbox.startUntilReady([
      "bash",
      "-c",
      `stty -echo -icanon; ${QUERY_SCRIPT}; read x; clear; ${QUERY_SCRIPT.replace("ready", "again")}; read x`,
    ]);
    const viewers = [[], [], ["--read-only"]].map((flags) => new TestTerminal(sandbox, ["attach", id, ...flags]));
    await Promise.all(viewers.map((viewer) => viewer.waitForScreenText("ready")));
    viewers[0].typeText(".");
    assert.equal((await viewers[0].waitForScreenText(/received .*/))[0], expectedReply);
    viewers[0].typeText("\r");
    await Promise.all(viewers.map((viewer) => viewer.waitForScreenText("again")));
    viewers[1].typeText(".");
    assert.equal((await viewers[0].waitForScreenText(/received .*/))[0], expectedReply);
  },
);

Deno.test("SSH_AUTH_SOCK resolves to the agent socket of the most recently attached client", async () => {
  await using sandbox = new BackendSandbox();
  for (const name of ["old", "new"]) Deno.writeTextFileSync(`${sandbox.directory}/${name}`, `${name} agent\n`);
  const id = await sandbox.startRun(['cat "$SSH_AUTH_SOCK"; read x; cat "$SSH_AUTH_SOCK"'], {
    env: { SSH_AUTH_SOCK: `${sandbox.directory}/old` },
  });
  await sandbox.runCliOrThrow(["wait", id, "--for", "old agent"]);
  assert.match(
    await sandbox.runCliOrThrow(["attach", id], { input: "\n", env: { SSH_AUTH_SOCK: `${sandbox.directory}/new` } }),
    /new agent/,
  );
});

Deno.test("reattaching restores the screens of vim and less", requirePrograms("vim", "less"), async () => {
  await using sandbox = new BackendSandbox();
  Deno.writeTextFileSync(
    `${sandbox.directory}/notes`,
    Array.from({ length: 99 }, (_, index) => `line ${index + 1}\n`).join(""),
  );
  const cases = [
    ["vim --clean notes", "50Gzt", /^line 4\d\n/, ":q\r"],
    ["less notes", "50g", /^line 50\n/, "q"],
  ] as const;
  for (const [command, keys, expectedScreen, quitKeys] of cases) {
    const id = await sandbox.startRun([command]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "line 23"]);
    const firstViewer = new TestTerminal(sandbox, ["attach", id]);
    await firstViewer.waitForScreenText("line 23");
    firstViewer.typeText(keys);
    await firstViewer.waitForScreenText(expectedScreen);
    await firstViewer.waitForScreenText("line 67");
    firstViewer.typeText(DETACH_KEY);
    await firstViewer.waitForExit();
    const secondViewer = new TestTerminal(sandbox, ["attach", id]);
    await secondViewer.waitForScreenText(expectedScreen);
    await secondViewer.waitForScreenText("line 67");
    secondViewer.typeText(quitKeys);
    await secondViewer.waitForExit();
    assert.equal((await sandbox.getStatus(id)).status, "done");
  }
});
