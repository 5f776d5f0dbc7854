import { Sandbox } from "../../tests/support/sandbox.ts";
import { seedRuns } from "../../tests/support/seed.ts";
import {
  createComparisonRow,
  measureInterleaved,
  measureWithHyperfine,
  type ResultRow,
  runShellScript,
  RUNWATCH_COMMAND,
} from "./measure.ts";

/** Times `pueue status` over 10,000 finished tasks, which are copies of one real task. */
async function measurePueueStatus(sandbox: Sandbox): Promise<number> {
  sandbox.env.XDG_RUNTIME_DIR = sandbox.directory;
  const startDaemon = async (): Promise<ReturnType<Sandbox["spawnCli"]>> => {
    const daemon = sandbox.spawnCli([], { program: ["pueued"] });
    await runShellScript(sandbox, "until pueue group; do sleep 0.2; done");
    return daemon;
  };
  const firstDaemon = await startDaemon();
  await runShellScript(sandbox, "pueue add -- true; pueue wait; pueue shutdown");
  await firstDaemon.waitForExit();
  const path = `${sandbox.directory}/.local/share/pueue/state.json`, state = JSON.parse(await Deno.readTextFile(path));
  state.tasks = { ...Array.from({ length: 10_000 }, (_, id) => ({ ...state.tasks[0], id })) };
  await Deno.writeTextFile(path, JSON.stringify(state));
  await startDaemon();
  return measureWithHyperfine(sandbox, "pueue status", 5);
}

/** Benchmarks the commands that start-up time dominates, with 100,000 stored runs. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  seedRuns(sandbox.stateDirectory, Array.from({ length: 100_000 }, () => ({})));
  await runShellScript(sandbox, `: >empty.js; ${RUNWATCH_COMMAND} run --name job seq 1000000 >/dev/null`);

  for (
    const [args, maxRatio] of [["status job", 1.5], ["list", 1.5], ["logs job --tail 20", 1.5], ["run -d true", 3.5], [
      "run -- true",
      3.5,
    ]] as const
  ) {
    const createMeasurement = (command: string) => (): Promise<number> =>
      measureWithHyperfine(sandbox, command, 10, args.startsWith("run"));
    const [runwatchMs, emptyScriptMs] = await measureInterleaved(
      9,
      createMeasurement(`${RUNWATCH_COMMAND} ${args}`),
      createMeasurement(`${Deno.execPath()} run empty.js`),
    );
    yield createComparisonRow(`\`${args}\``, "ms", runwatchMs, "empty Deno script", emptyScriptMs, ["≤", maxRatio]);
  }
  const listMs = await measureWithHyperfine(sandbox, `${RUNWATCH_COMMAND} list`);
  yield createComparisonRow("`list`", "ms", listMs, "`pueue status`, 10,000 tasks", await measurePueueStatus(sandbox), [
    "≥",
    2,
  ]);
  await runShellScript(sandbox, "pm2 ping; tmux new -d sleep 600");
  yield createComparisonRow(
    "`list`",
    "ms",
    listMs,
    "`pm2 jlist`",
    await measureWithHyperfine(sandbox, "pm2 jlist", 10),
  );
  await runShellScript(sandbox, "pm2 kill");
  yield createComparisonRow(
    "`run -d true`",
    "ms",
    await measureWithHyperfine(sandbox, `${RUNWATCH_COMMAND} run -d true`, 20, true),
    "`tmux new -d`",
    await measureWithHyperfine(sandbox, "tmux new -d true"),
  );
}
