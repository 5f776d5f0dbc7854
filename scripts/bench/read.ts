import assert from "node:assert/strict";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { writeInputFile } from "./inputs.ts";
import {
  createComparisonRow,
  measureDurationMs,
  measureInterleaved,
  type ResultRow,
  runShellScript,
  RUNWATCH_COMMAND,
  type TargetBound,
} from "./measure.ts";

/** The size of the large logs. `BENCH_READ_MB` selects another. */
const MEGABYTES = Number(Deno.env.get("BENCH_READ_MB") ?? 1000);

const STRIP_COLOURS = String.raw`LC_ALL=C sed 's/\x1b\[[0-9;]*m//g'`;

/** Records `megabytes` of `kind` output and a final error line in a pty, as run `name`. */
async function recordLog(
  sandbox: Sandbox,
  name: string,
  kind: "plain" | "coloured",
  megabytes: number,
): Promise<{ logPath: string; logBytes: number }> {
  writeInputFile(`${sandbox.directory}/input`, kind, 1);
  const script = `for i in $(seq ${megabytes}); do cat input; done; echo 'error: TS2345'`;
  await sandbox.runCliOrThrow(["wait", await sandbox.startRun(["--name", name, "--max-log", "4GiB", script])]);
  return await sandbox.getStatus(name);
}

/** Benchmarks the text readers on logs in the page cache. Every command must print the log's last line. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  const compareScripts = async (
    workload: string,
    args: string,
    peerName: string,
    peerScript: string,
    target: TargetBound,
  ): Promise<ResultRow> => {
    const [durationMs, peerMs] = await measureInterleaved(
      peerScript.startsWith(STRIP_COLOURS) ? 1 : 7,
      ...[`${RUNWATCH_COMMAND} ${args}`, peerScript].map((script) => () =>
        measureDurationMs(async () => assert.match(await runShellScript(sandbox, script), /error: TS2345$/))
      ),
    );
    return createComparisonRow(workload, "ms", durationMs, peerName, peerMs, target);
  };

  const smallLog = await recordLog(sandbox, "small", "plain", 1);
  const { logPath, logBytes } = await recordLog(sandbox, "large", "plain", MEGABYTES);
  const size = `${MEGABYTES.toLocaleString("en-US")} MB`, grep = "grep 'error: TS2345'";
  yield await compareScripts(`\`grep\`, ${size}, plain`, `${grep} large`, "grep -n", `${grep} -n ${logPath}`, ["≤", 2]);
  for (const getOption of [() => "--tail 20", (endOffset: number) => `--after ${endOffset - 2000}`]) {
    yield await compareScripts(
      `\`logs --plain ${getOption(0).split(" ")[0]}\`, ${size}`,
      `logs large --plain ${getOption(logBytes)}`,
      "on 1 MB",
      `${RUNWATCH_COMMAND} logs small --plain ${getOption(smallLog.logBytes)}`,
      ["≤", 1.2],
    );
  }
  await sandbox.runCliOrThrow(["rm", "large"]);

  const sed = `${STRIP_COLOURS} ${(await recordLog(sandbox, "large", "coloured", MEGABYTES)).logPath}`;
  yield await compareScripts(`\`grep\`, ${size}, coloured`, `${grep} large`, "sed, grep", `${sed} | ${grep}`, ["≥", 2]);
  yield await compareScripts(
    `\`logs --plain\`, ${size}, coloured`,
    "logs large --plain | tail -c 99",
    "sed",
    `${sed} | tail -c 99`,
    ["≥", 1],
  );
}
