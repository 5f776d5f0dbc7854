import assert from "node:assert/strict";
import { requirePrograms } from "../../support/require_programs.ts";
import { PROGRAM_ARGV, Sandbox } from "../../support/sandbox.ts";
import { formatSequence } from "../../support/seq.ts";
import { TestTerminal } from "../../support/terminal.ts";

Deno.test("logs prints the exact bytes, and --tail prints complete lines", async () => {
  await using sandbox = new Sandbox();
  const input = Uint8Array.from({ length: 256 }, (_, index) => index);
  await sandbox.runCli(["run", "--name", "bytes", "cat"], { input });
  assert.deepEqual((await sandbox.runCli(["logs", "bytes"])).bytes, input);
  await sandbox.runCliOrThrow([
    "run",
    "--name",
    "lines",
    "seq 100000; head -c 300000 /dev/zero | tr '\\0' x; printf '\\nopen'",
  ]);
  const readTail = async (lineCount: number) =>
    (await sandbox.runCli(["logs", "lines", "--tail", `${lineCount}`])).stdout;
  assert.deepEqual([await readTail(0), await readTail(1), await readTail(3)], [
    "",
    "open",
    `100000\n${"x".repeat(300000)}\nopen`,
  ]);
  assert.equal(await readTail(1e9), (await sandbox.runCli(["logs", "lines"])).stdout);
  const { stdout, stderr } = await sandbox.runCli(["-c", '"$@" logs lines | head -n 1', "sh", ...PROGRAM_ARGV], {
    program: ["sh"],
  });
  assert.deepEqual([stdout, stderr], ["1\n", ""]);
});

Deno.test("logs -f streams output, and exits when the run ends", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun(["stty -echo; echo one; read x; seq 50000; exit 3"]);
  const follower = sandbox.spawnCli(["logs", "-f", id]);
  await follower.stdout.waitForText("one");
  await sandbox.runCliOrThrow(["send", id, ""]);
  assert.equal(await follower.waitForExit(), 0);
  await follower.stdout.ended;
  assert.equal(follower.stdout.text, Deno.readTextFileSync((await sandbox.getStatus(id)).logPath));
});

Deno.test("--plain prints the text that was shown, and --screen prints the final screen", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun([String.raw`printf '\033]0;title\007\033[31mred\033[0m\n10%%\r99%%\n\033[1;1Hx'`]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--plain"]), "xed\n99%");
  assert.equal(await sandbox.runCliOrThrow(["logs", id, "--screen"]), "xed\n99%");
});

Deno.test("logs resets terminal modes, and strips recorded terminal queries", async () => {
  await using sandbox = new Sandbox();
  await sandbox.runCliOrThrow(["run", "--name", "job", String.raw`printf '\033[?1049h\033[?1000h\033[6n'`]);
  const terminal = new TestTerminal(sandbox, ["logs", "job"]);
  await terminal.waitForExit();
  assert.deepEqual([terminal.xterm.buffer.active.type, terminal.xterm.modes.mouseTrackingMode], ["normal", "none"]);
  assert(!terminal.rawOutput.includes("[6n"));
});

/** Asserts that `text` equals `fullOutput` with each gap marker replacing its stated byte count. Returns the gap count. */
function assertGapSizes(text: string, fullOutput: string) {
  const segments = text.split(/\r\n\[runwatch: (\d+) bytes dropped\]\r\n/);
  let offset = 0;
  segments.forEach((segment, index) => {
    if (index % 2 === 0) {
      assert(fullOutput.startsWith(segment, offset), `segment ${index} does not start at offset ${offset}`);
    }
    offset += index % 2 ? Number(segment) : segment.length;
  });
  assert.equal(offset, fullOutput.length);
  return segments.length >> 1;
}

Deno.test("a run that exceeds --max-log continues, and its log keeps the head, a gap marker and the tail", async () => {
  await using sandbox = new Sandbox();
  const { stdout } = await sandbox.runCli(["run", "--name", "job", "--max-log", "64KiB", "seq 300000"]);
  assert.equal(stdout, formatSequence(1, 300000));
  const { logBytes, logPath, status } = await sandbox.getStatus("job");
  assert.deepEqual([status, logBytes], ["done", stdout.length]);
  assert(Deno.readTextFileSync(logPath).endsWith("\n300000\n"));
  const retainedLog = (await sandbox.runCli(["logs", "job"])).stdout;
  assert.equal(assertGapSizes(retainedLog, stdout), 1);
  assert(retainedLog.startsWith("1\n2\n") && retainedLog.length < 66_000);
  assert.equal(await sandbox.runCliOrThrow(["logs", "job", "--tail", "2"]), "299999\n300000");
});

Deno.test(
  "a full disk causes a marked gap, and affects neither the run nor its result",
  requirePrograms("root", "unshare"),
  async () => {
    await using sandbox = new Sandbox();
    const script = `mkdir "$RUNWATCH_HOME" && mount -t tmpfs -o size=1m tmpfs "$RUNWATCH_HOME" || exit
    "$@" run --name job 'seq 600000; exit 6' | tail -n 1; "$@" wait job; echo $?; "$@" logs job`;
    const { stdout, stderr } = await sandbox.runCli(["-rm", "sh", "-c", script, "sh", ...PROGRAM_ARGV], {
      program: ["unshare"],
    });
    assert(stdout.startsWith("600000\n6\n1\n"), stderr);
    assert(assertGapSizes(stdout.slice("600000\n6\n".length), formatSequence(1, 600000)) > 0);
  },
);

Deno.test("--plain -f prints finished lines while the run continues, and a progress bar once", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun([String.raw`stty -echo; printf 'one\n10%%'; read x; printf '\r99%%\n'`]);
  const follower = sandbox.spawnCli(["logs", id, "--plain", "-f"]);
  await follower.stdout.waitForText("one\n");
  await sandbox.runCliOrThrow(["send", id, ""]);
  await follower.stdout.ended;
  assert.equal(follower.stdout.text, "one\n99%\n");
});

Deno.test("--json, --after, --attempt and --timestamps select and format the output", async () => {
  await using sandbox = new Sandbox();
  await sandbox.runCliOrThrow(["run", "--name", "job", "echo first"]);
  await sandbox.runCliOrThrow(["resume", "job", "--", "echo second"]);
  const { id, logPath } = await sandbox.getStatus("job");
  const readLogs = (...args) => sandbox.runCliOrThrow(["logs", "job", ...args]);
  assert.deepEqual(JSON.parse(await readLogs("--json", "--after", "6", "--max-bytes", "1K")), {
    id,
    output: "[runwatch: attempt 2]\nsecond\n",
    nextOffset: 13,
    omittedBytes: 0,
    status: "done",
    exitCode: 0,
    activity: null,
  });
  assert.equal(await readLogs("--attempt", "1", "--after", "2", "--tail", "1"), "rst");
  assert.match(await readLogs("--timestamps", "--attempt", "last"), /^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z second$/);
  for (const args of [["--after", "14"], ["--json", "-f"], ["--attempt", "0"]]) {
    assert.equal((await sandbox.runCli(["logs", "job", ...args])).code, 2);
  }
  Deno.removeSync(logPath.replace(/output\.log$/, "times"));
  const { stdout, stderr } = await sandbox.runCli(["logs", "job", "--timestamps", "--tail", "1"]);
  assert.deepEqual([stdout, stderr.includes("has no timestamps")], ["second\n", true]);
});
