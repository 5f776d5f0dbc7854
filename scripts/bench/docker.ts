import assert from "node:assert/strict";
import { Dockerd, IMAGE } from "../../tests/support/dockerd.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { writeInputFile } from "./inputs.ts";
import {
  createComparisonRow,
  measureDurationMs,
  measureInterleaved,
  type ResultRow,
  runShellScript,
  RUNWATCH_COMMAND,
} from "./measure.ts";

/** Benchmarks recording on the docker backend, against the pty backend and against the engine by itself. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using engine = await Dockerd.start();
  await using sandbox = new Sandbox();
  Object.assign(sandbox.env, engine.env);
  const inputPath = `${sandbox.directory}/input`, volumeFlag = `-v ${inputPath}:${inputPath}`;
  const { bytes, lines } = writeInputFile(inputPath, "plain", 100);
  const measureScript = (script: string): Promise<number> => measureDurationMs(() => runShellScript(sandbox, script));
  const createRunMeasurement = (flags: string) => async (): Promise<number> => {
    const durationMs = await measureScript(
      `${RUNWATCH_COMMAND} run -d --name job ${flags} cat ${inputPath}; ${RUNWATCH_COMMAND} wait job`,
    );
    assert.equal((await sandbox.getStatus("job")).logBytes, bytes + lines);
    await sandbox.runCliOrThrow(["rm", "job"]);
    return durationMs;
  };
  const [dockerMs, ptyMs, engineMs] = await measureInterleaved(
    3,
    createRunMeasurement(`${engine.runArgs.join(" ")} ${volumeFlag}`),
    createRunMeasurement(""),
    () => measureScript(`docker run --rm -t --network none ${volumeFlag} ${IMAGE} cat ${inputPath} >log`),
  );
  yield createComparisonRow("100 MB on docker", "ms", dockerMs, "the pty backend", ptyMs, ["≤", 1.5]);
  yield createComparisonRow("100 MB on docker", "ms", dockerMs, "`docker run -t > file`", engineMs);
}
