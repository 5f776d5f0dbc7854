import assert from "node:assert/strict";
import { BackendSandbox } from "../../backends/support.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { DETACH_KEY, TestTerminal } from "../../support/terminal.ts";
import { waitUntil } from "../../support/wait.ts";

Deno.test("attach to vim from other sizes shows what logs --screen prints", requirePrograms("vim"), async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startRun(["seq -f 'row %g' 200 > rows; exec vim -u NONE -i NONE -n rows"]);
  await sandbox.runCliOrThrow(["wait", id, "--for", "row 23"]);
  for (const [cols, rows] of [[120, 35], [60, 12]]) {
    const viewer = new TestTerminal(sandbox, ["attach", id], { cols, rows });
    await viewer.waitForScreenText(new RegExp(`^row 1\n[^]*row ${rows - 1}(\n.*)?$`));
    viewer.typeText("\x05\x05");
    await viewer.waitForScreenText(new RegExp(`^row 3\n[^]*row ${rows + 1}(\n.*)?$`));
    await waitUntil(
      "equal screens",
      async () => await sandbox.runCliOrThrow(["logs", id, "--screen"]) === viewer.getScreenText(),
    );
    viewer.typeText("gg");
    await viewer.waitForScreenText(/^row 1\n/);
    viewer.typeText(DETACH_KEY);
    await viewer.waitForExit();
  }
});

Deno.test("attach restores the title and colours that scrolled out of the replay, and detach resets them", async () => {
  await using sandbox = new BackendSandbox();
  const script = String.raw`printf '\033]2;build\007\033]11;#102030\007\033]4;1;#ff0000\007'; seq 200000`;
  const id = await sandbox.startUntilReady([`${script}; echo ready; read x`]);
  const viewer = new TestTerminal(sandbox, ["attach", id]), titles: string[] = [];
  viewer.xterm.onTitleChange((title) => titles.push(title));
  await viewer.waitForScreenText("ready");
  viewer.typeText(DETACH_KEY);
  await viewer.waitForExit();
  assert.deepEqual(titles, ["build"]);
  const output = viewer.rawOutput.replaceAll("\x1b", "^");
  assert.match(output, /\^\[22;0t[^]*\]11;#102030[^]*\]4;1;#ff0000[^]*\^\]111.\^\]104;1.[^]*\^\[23;0t/);
});

for (const backend of ["pty", "tmux", "screen"]) {
  Deno.test(`run --size sets the size on ${backend}`, requirePrograms(backend === "pty" ? "sh" : backend), async () => {
    await using sandbox = new BackendSandbox();
    const script = "echo ready; read x; stty size";
    const id = await sandbox.startUntilReady(["--backend", backend, "--size", "132x43", script]);
    await sandbox.runCliOrThrow(["send", id, "x"]);
    await sandbox.runCliOrThrow(["wait", id]);
    assert.equal(await sandbox.runCliOrThrow(["logs", id, "--screen"]), "ready\nx\n43 132");
  });
}
