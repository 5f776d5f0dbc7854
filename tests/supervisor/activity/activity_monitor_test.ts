import assert from "node:assert/strict";
import { ActivityWatcher } from "../../support/activity.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil } from "../../support/wait.ts";

/** Starts a run, and connects a watcher of its activity. */
async function startWatchedRun(sandbox: Sandbox, args: string[], env?: Record<string, string>) {
  const id = await sandbox.startRun(args, { env }), { logPath, pid } = await sandbox.getStatus(id);
  const readLog = () => Deno.readTextFileSync(logPath);
  return {
    id,
    pid,
    readLog,
    watcher: await ActivityWatcher.connect(sandbox, id),
    waitForLog: (text: string) => waitUntil(() => `${text} in ${readLog()}`, () => readLog().includes(text)),
  };
}

function formatReport(body: string) {
  return `printf '\\033]7501;${body}\\007'`;
}

for (const backend of ["pty", "tmux", "screen"]) {
  Deno.test(`a blocking read on ${backend} is a question, and a read of anything else is not`, async () => {
    await using sandbox = new Sandbox();
    const [first, second] = [await sandbox.createBarrier(), await sandbox.createBarrier()];
    const script = `printf 'Continue? '; ${first.waitCommand}; printf '\\nName: '; read a
      stty -echo; printf 'Password: '; read b </dev/tty; stty echo; printf '\\nDone? '; ${second.waitCommand}`;
    const { id, watcher, waitForLog, readLog } = await startWatchedRun(sandbox, [
      "--backend",
      backend,
      script,
    ]);
    await watcher.waitForActivity({ state: "working", source: "kernel" });
    await first.release();
    const { since, offset } = await watcher.waitForActivity({ state: "waiting" });
    assert.equal(offset, readLog().length);
    assert.deepEqual((await sandbox.getStatus(id)).activity, {
      state: "waiting",
      kind: "prompt",
      prompt: "Name:",
      source: "kernel",
      since: new Date(since).toISOString(),
    });
    await watcher.sendText("Ann\r");
    await watcher.waitForActivity({ state: "waiting" });
    await watcher.sendText("secret\r");
    await waitForLog("Done? ");
    await second.release();
    await sandbox.runCliOrThrow(["wait", id]);
    assert.deepEqual(
      watcher.history.filter(({ state }) => state === "waiting").map(({ kind, prompt }) => [kind, prompt]),
      [["prompt", "Name:"], ["auth", "Password:"]],
    );
    assert.equal((await sandbox.getStatus(id)).activity, null);
  });
}

Deno.test("each reply through a filter is in the log before the next question, which has a later time", async () => {
  await using sandbox = new Sandbox();
  const script = `while printf '> '; read n; do expr "$n" + 1000; done | cat`;
  const { watcher, readLog } = await startWatchedRun(sandbox, [script]);
  let previous = await watcher.waitForActivity({ state: "waiting" });
  for (let n = 0; n < 40; n++) {
    await watcher.sendText(`${n}\r`);
    const question = await watcher.waitForActivity({ state: "waiting" });
    assert.equal(readLog().slice(previous.offset, question.offset), `${n}\r\n${n + 1000}\r\n> `);
    assert(question.since > previous.since);
    previous = question;
  }
});

Deno.test("a read behind a relay is a question, whatever its prompt", requirePrograms("script"), async () => {
  await using sandbox = new Sandbox();
  const barrier = await sandbox.createBarrier();
  const script = `printf 'Busy '; ${barrier.waitCommand}; printf '\\nPress Enter'; read a`;
  const { watcher } = await startWatchedRun(sandbox, ["--", "script", "-qec", script, "/dev/null"]);
  await watcher.waitForActivity({ state: "working", source: "kernel" });
  await barrier.release();
  assert.match((await watcher.waitForActivity({ state: "waiting" })).prompt, /Press Enter$/);
});

Deno.test("a question ends without output when its reader exits or times out, or the command is stopped", async () => {
  await using sandbox = new Sandbox();
  const [first, second] = [await sandbox.createBarrier(), await sandbox.createBarrier()];
  const script = `sh -c 'echo $$ >reader; read a'; ${first.waitCommand}
    read -t 6 -p 'Timed: '; ${second.waitCommand}; read -p 'Last: '`;
  const { pid, watcher } = await startWatchedRun(sandbox, ["--", "bash", "-c", script]);
  await watcher.waitForActivity({ state: "waiting" });
  Deno.kill(Number(Deno.readTextFileSync(`${sandbox.directory}/reader`)), "SIGINT");
  await watcher.waitForActivity({ state: "working" });
  await first.release();
  await watcher.waitForActivity({ prompt: "Timed:" });
  await watcher.waitForActivity({ state: "working" });
  await second.release();
  await watcher.waitForActivity({ state: "waiting" });
  Deno.kill(pid, "SIGSTOP");
  await watcher.waitForActivity({ state: "suspended" });
  Deno.kill(pid, "SIGCONT");
  await watcher.waitForActivity({ state: "waiting" });
});

Deno.test("a program's reports decide the activity, and its query is answered once", async () => {
  await using sandbox = new Sandbox();
  const secret = "correct-horse-battery", barrier = await sandbox.createBarrier();
  const script = `stty -icanon -echo; printf '\\033]7501;?\\007\\033[c'; head -c 86 >reply; stty icanon echo
    printf '\\033]2;Deploy %s\\007' "$API_TOKEN"
    printf '\\033]7501;state=blocked:kind=permission:msg=%s\\007' "$(printf 'Use %s?' "$API_TOKEN" | base64)"; read a
    ${formatReport("state=working")}; read b; ${barrier.waitCommand}
    ${formatReport("state=clear")}; printf 'Next: '; read c`;
  const { id, watcher } = await startWatchedRun(sandbox, [script], { API_TOKEN: secret });
  const { kind, prompt } = await watcher.waitForActivity({ state: "waiting", source: "program" });
  assert.deepEqual([kind, prompt], ["permission", "Use [masked:API_TOKEN]?"]);
  assert.equal(
    Deno.readTextFileSync(`${sandbox.directory}/reply`),
    "\x1b]7501;?:states=idle,working,done,blocked,error:kinds=permission,question,auth\x07\x1b[?1;2c",
  );
  await watcher.sendText("y\r");
  assert.equal((await sandbox.getStatus(id)).title, "Deploy [masked:API_TOKEN]");
  const answerIndex = watcher.history.length - 1;
  await watcher.sendText("\r");
  await barrier.release();
  await watcher.waitForActivity({ state: "waiting", source: "kernel" });
  assert.deepEqual(watcher.history.slice(answerIndex).flatMap(({ prompt }) => prompt ?? []), ["Next:"]);
});

Deno.test("--waiting-on matches the screen, and an answered match does not count again", async () => {
  await using sandbox = new Sandbox();
  const [first, second] = [await sandbox.createBarrier(), await sandbox.createBarrier()];
  const script = `echo 'step 1 PAUSED'; ${first.waitCommand}; read a; echo resumed
    ${second.waitCommand}; echo 'step 2 PAUSED'; sleep 999`;
  const { watcher, waitForLog } = await startWatchedRun(sandbox, ["--waiting-on", "PAUSED$", script]);
  await watcher.waitForActivity({ state: "waiting", source: "pattern", prompt: "step 1 PAUSED" });
  await watcher.sendText("\r");
  await first.release();
  await waitForLog("resumed");
  await watcher.waitForActivity({ state: "working" });
  await second.release();
  await watcher.waitForActivity({ state: "waiting", source: "pattern", prompt: "step 2 PAUSED" });
  const { code, stderr } = await sandbox.runCli(["run", "-d", "--waiting-on", "(", "true"]);
  assert.equal(code, 2);
  assert.match(stderr, /Cannot use --waiting-on: .*Unterminated group/);
});

Deno.test({
  name: "an event loop is waiting at a menu, and not while its spinner turns",
  ...requirePrograms("node"),
  async fn() {
    await using sandbox = new Sandbox();
    const source = `
      let frame = 0, draw = () => process.stdout.write("\\r\\x1b[KWorking " + ++frame + "\\r\\n> \\x1b[A");
      process.stdin.setRawMode(true).on("data", () => {
        process.stdout.write("\\x1b[?25l\\x1b[2J\\x1b[H\\r\\n\\r\\n");
        draw = () => process.stdout.write("\\x1b[HWhich one?\\r\\n❯ first\\r\\n  second");
      });
      setInterval(() => draw(), 50);`;
    const { watcher, waitForLog } = await startWatchedRun(sandbox, ["--", "node", "--eval", source]);
    await waitForLog("Working 50");
    assert.deepEqual(watcher.history.filter(({ state }) => state === "waiting"), []);
    await watcher.sendText("x");
    const { prompt, source: activitySource } = await watcher.waitForActivity({ state: "waiting" });
    assert.deepEqual([prompt, activitySource], ["Which one?\n❯ first\n  second", "screen"]);
  },
});

Deno.test(
  "a label during a subprocess is not a question, and readline's prompt is",
  requirePrograms("node"),
  async () => {
    await using sandbox = new Sandbox();
    const barrier = await sandbox.createBarrier();
    const source = `
    const { spawn } = require("node:child_process"), lines = require("node:readline").createInterface(process.stdin, process.stdout);
    spawn("sleep", ["600"]);
    spawn("cat", ["${barrier.path}"]).on("exit", () => (console.log("done"), lines.question("Name: ", () => {})));
    process.stdout.write("Uploading: ");`;
    const { watcher, waitForLog } = await startWatchedRun(sandbox, ["--", "node", "--eval", source]);
    await waitForLog("Uploading: ");
    await waitUntil("a settled state", () => watcher.history.slice(1).some(({ state }) => state !== "working"));
    await barrier.release();
    assert.equal((await watcher.waitForActivity({ state: "waiting" })).prompt, "Name:");
  },
);

Deno.test(
  "an agent's idle report at start-up is not a question, and a later one is",
  requirePrograms("node"),
  async () => {
    await using sandbox = new Sandbox();
    const source = `
    const report = (state) => process.stdout.write("\\x1b]7501;state=" + state + "\\x07");
    process.stdin.setRawMode(true).on("data", () => report("idle"));
    report("idle");
    setTimeout(() => (report("working"), console.log("started")), 50);`;
    const barrier = await sandbox.createBarrier();
    const args = ["--", "sh", "-c", `${barrier.waitCommand}; exec node --eval "$0"`, source];
    const { watcher, waitForLog } = await startWatchedRun(sandbox, args);
    await barrier.release();
    await waitForLog("started");
    await watcher.waitForActivity({ state: "working", source: "program" });
    assert.deepEqual(watcher.history.filter(({ state }) => state === "waiting"), []);
    await watcher.sendText("x");
    await watcher.waitForActivity({ state: "waiting", source: "program" });
  },
);
