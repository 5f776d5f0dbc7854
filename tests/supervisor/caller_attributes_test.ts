import assert from "node:assert/strict";
import { BackendSandbox } from "../backends/support.ts";
import { readProcFile } from "../support/processes.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { PROGRAM_ARGV } from "../support/sandbox.ts";
import { TestTerminal } from "../support/terminal.ts";
import { waitUntil } from "../support/wait.ts";

/** Returns options that run the CLI from a shell, after `shellCode`. */
function runAfter(shellCode: string) {
  return { program: ["sh", "-c", `${shellCode} "$@"`, "sh", ...PROGRAM_ARGV] };
}

Deno.test("signals that the caller ignores are ignored by runwatch and by the command", async () => {
  await using sandbox = new BackendSandbox();
  const script = "grep SigIgn /proc/self/status; read x; echo got $x";
  const launcher = sandbox.spawnCli(["run", script], runAfter("trap '' INT; exec nohup"));
  assert.equal((await launcher.stdout.waitForText(/SigIgn:\t0*(\w+)\n/))[1], "3");
  assert.equal(parseInt(/SigIgn:\t(\w+)/.exec(readProcFile(`${launcher.child.pid}/status`))![1], 16) & 3, 3);
  launcher.child.kill("SIGHUP");
  await launcher.stdin.write(new TextEncoder().encode("it\n"));
  assert.equal(await launcher.waitForExit(), 0);
  await launcher.stdout.waitForText("got it");

  // A detached run has its own terminal, on which Ctrl-C must work even if a background job started it.
  const id = await sandbox.startRun(["grep SigIgn /proc/self/status"], runAfter("trap '' INT QUIT; exec nohup"));
  await sandbox.runCliOrThrow(["wait", id]);
  assert.match(await sandbox.readLog(id), /^SigIgn:\t0+1\n$/);
});

Deno.test("Ctrl-Z suspends the command of a piped run, and fg continues it", async () => {
  await using sandbox = new BackendSandbox();
  sandbox.installOnPath();
  const terminal = new TestTerminal(sandbox, ["--norc"], { program: ["bash"] });
  terminal.typeText("runwatch run 'echo pid=$$.; exec sleep 600' | cat\r");
  const [, pid] = await terminal.waitForScreenText(/pid=(\d+)\./);
  const waitForState = (state: string) =>
    waitUntil(`the process state ${state}`, () => readProcFile(`${pid}/stat`).includes(`) ${state} `));
  for (const _ of [1, 2]) {
    terminal.typeText("\x1a");
    await waitForState("T");
    terminal.typeText("clear\r");
    await waitUntil("the shell prompt", () => /^\S+[#$]$/.test(terminal.getScreenText()));
    terminal.typeText("fg\r");
    await waitForState("S");
  }
});

Deno.test("on tmux, the umask, limits and niceness are the caller's", requirePrograms("tmux"), async () => {
  await using sandbox = new BackendSandbox();
  await sandbox.runProgram("tmux", "new-session", "-d", "sleep 600");
  const script = "umask; ulimit -Ss; ulimit -Hn; nice",
    setUp = "umask 027; ulimit -Ss 4000; ulimit -n 700; exec nice -n 3";
  const id = await sandbox.startRun(["--backend", "tmux", script], runAfter(setUp));
  await sandbox.runCliOrThrow(["wait", id]);
  const expected = await sandbox.runProgram("sh", "-c", `${setUp} sh -c '${script}'`);
  assert.match(expected, /^0027\n4000\n700\n/);
  assert.equal(await sandbox.readLog(id), `${expected}\n`);
});
