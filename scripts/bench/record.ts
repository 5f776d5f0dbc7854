import assert from "node:assert/strict";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { generateText } from "../../tests/text/masking/support.ts";
import { writeInputFile } from "./inputs.ts";
import {
  createComparisonRow,
  measureDurationMs,
  measureInterleaved,
  type ResultRow,
  runShellScript,
  RUNWATCH_COMMAND,
} from "./measure.ts";

/** Commands that record the output of `cat input` in the file `log`. Like runwatch, none of them calls `fsync`. */
const PEER_COMMANDS = {
  script: "script -qc 'cat input' log >/dev/null",
  screen: "screen -D -m -L -Logfile log cat input",
  tmux:
    "tmux new -d 'tmux wait go; cat input' \\; pipe-pane 'cat >log; tmux wait -S done' \\; wait -S go \\; wait done",
  cat: "cat input | cat >log",
};

/** 50 secrets of typical forms and lengths, so that the measurement includes masking. */
const SECRETS = {
  DB_PASSWORD: "correct-horse-battery",
  DATABASE_URL: "postgres://app:p%40ssw0rd-4711@db/app",
  ...Object.fromEntries(
    Array.from(
      { length: 48 },
      (_, i) => [`SERVICE_${i}_TOKEN`, ["", "", "sk-", "ghp_"][i % 4] + generateText(8 + i, i + 1)],
    ),
  ),
};

/** Benchmarks recording throughput from launch to exit, and asserts the size of each log. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  Object.assign(sandbox.env, SECRETS);
  await runShellScript(sandbox, "tmux new -d sleep 3600");
  const createPeerMeasurement = (name: keyof typeof PEER_COMMANDS, bytes: number) => async (): Promise<number> => {
    const durationMs = await measureDurationMs(() => runShellScript(sandbox, PEER_COMMANDS[name]));
    // tmux may close its pipe before it has flushed all output.
    assert(
      Deno.statSync(`${sandbox.directory}/log`).size >= bytes * (name === "tmux" ? 0.99 : 1),
      `${name} lost output`,
    );
    await Deno.remove(`${sandbox.directory}/log`);
    return durationMs;
  };
  const createRunwatchMeasurement = (script: string, bytes: number) => async (): Promise<number> => {
    const durationMs = await measureDurationMs(() => runShellScript(sandbox, script));
    assert.equal(Deno.statSync((await sandbox.getStatus("job")).logPath).size, bytes);
    await sandbox.runCliOrThrow(["rm", "job"]);
    return durationMs;
  };
  let tmuxMsPerByte = 0;
  for (const kind of ["plain", "coloured"] as const) {
    const { bytes, lines } = writeInputFile(`${sandbox.directory}/input`, kind, 100);
    const workload = `100 MB through a pty, ${kind}`;
    const [durationMs, script, screen, tmux] = await measureInterleaved(
      5,
      createRunwatchMeasurement(
        `${RUNWATCH_COMMAND} run -d --name job cat input; ${RUNWATCH_COMMAND} wait job`,
        bytes + lines,
      ),
      createPeerMeasurement("script", bytes),
      createPeerMeasurement("screen", bytes),
      createPeerMeasurement("tmux", bytes),
    );
    yield createComparisonRow(workload, "ms", durationMs, "`script`", script, ["≤", 1.1]);
    yield createComparisonRow(workload, "ms", durationMs, "screen", screen, ["≥", 2]);
    tmuxMsPerByte ||= tmux / bytes;
    yield createComparisonRow(workload, "ms", durationMs, "tmux", tmux, ["≥", 2]);
  }
  const { bytes } = writeInputFile(`${sandbox.directory}/input`, "plain", 1000);
  for (
    const [mode, script] of [
      ["detached", `${RUNWATCH_COMMAND} run -d --no-tty --name job cat input; ${RUNWATCH_COMMAND} wait job`],
      ["foreground", `${RUNWATCH_COMMAND} run --name job cat input >/dev/null`],
    ]
  ) {
    const [durationMs, cat] = await measureInterleaved(
      5,
      createRunwatchMeasurement(script, bytes),
      createPeerMeasurement("cat", bytes),
    );
    const workload = `1 GB through pipes, 50 secrets, ${mode}`;
    yield createComparisonRow(workload, "ms", durationMs, "`cat \\| cat > file`", cat, ["≤", 3]);
    yield createComparisonRow(workload, "ms", durationMs, "tmux, at its rate above", tmuxMsPerByte * bytes, ["≥", 10]);
  }
}
