import { quoteShellArgument } from "../../src/text/shell.ts";
import { PROGRAM_ARGV, type Sandbox } from "../../tests/support/sandbox.ts";

/** One row of a result table, keyed by column heading. */
export type ResultRow = Record<string, string>;

/** The shell-quoted command of the program under test. */
export const RUNWATCH_COMMAND: string = PROGRAM_ARGV.map(quoteShellArgument).join(" ");

/** Returns the quantile of `samples` at `fraction`, which is from 0 to 1. */
export function getQuantile(samples: number[], fraction: number): number {
  return samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(samples.length * fraction))];
}

/** Formats `value` with three significant digits, followed by `unit`. */
export function formatNumber(value: number, unit = ""): string {
  return `${Number(value.toPrecision(3)).toLocaleString("en-US")}${unit && ` ${unit}`}`;
}

/** An upper or lower bound on a ratio or a measurement. */
export type TargetBound = ["≤" | "≥", number];

function formatTargetCells(value: number, unit: string, target?: TargetBound): ResultRow {
  if (!target) return { Target: "", Met: "" };
  const [operator, bound] = target;
  return {
    Target: `${operator} ${bound}${unit}`,
    Met: (operator === "≤" ? value <= bound : value >= bound) ? "yes" : "**no**",
  };
}

/** Compares `runwatchValue` with `peerValue`. For a duration with a "≥" target, the ratio is inverted to a speedup. */
export function createComparisonRow(
  workload: string,
  unit: string,
  runwatchValue: number,
  peerName: string,
  peerValue: number,
  target?: TargetBound,
): ResultRow {
  const isSpeedup = unit === "ms" && target?.[0] === "≥";
  const ratio = isSpeedup ? peerValue / runwatchValue : runwatchValue / peerValue,
    ratioUnit = isSpeedup ? "× faster" : "×";
  const cells = {
    Work: workload,
    runwatch: formatNumber(runwatchValue, unit),
    Peer: `${peerName}: ${formatNumber(peerValue, unit)}`,
  };
  return { ...cells, Ratio: formatNumber(ratio) + ratioUnit, ...formatTargetCells(ratio, ratioUnit, target) };
}

/** Creates the row for a measurement that has no peer. */
export function createMeasurementRow(
  workload: string,
  unit: string,
  runwatchValue: number,
  target?: TargetBound,
): ResultRow {
  return {
    Work: workload,
    runwatch: formatNumber(runwatchValue, unit),
    Peer: "",
    Ratio: "",
    ...formatTargetCells(runwatchValue, ` ${unit}`, target),
  };
}

/** Returns the wall time of `operation` in milliseconds. */
export async function measureDurationMs(operation: () => Promise<unknown>): Promise<number> {
  const startTime = performance.now();
  await operation();
  return performance.now() - startTime;
}

/** Returns the median of `roundCount` calls of `measureOnce`. */
export async function measureMedian(roundCount: number, measureOnce: () => Promise<number>): Promise<number> {
  return (await measureInterleaved(roundCount, measureOnce))[0];
}

/** Returns the median of each of `measurements`. They are interleaved, so that load changes affect them equally. */
export async function measureInterleaved(
  roundCount: number,
  ...measurements: (() => Promise<number>)[]
): Promise<number[]> {
  const samples = measurements.map((): number[] => []);
  while (samples[0].length < roundCount) {
    for (const [index, measureOnce] of measurements.entries()) samples[index].push(await measureOnce());
  }
  return samples.map((values) => getQuantile(values, 0.5));
}

/** Runs `script` with `sh -e` in `sandbox`, and returns its stdout. */
export function runShellScript(sandbox: Sandbox, script: string): Promise<string> {
  return sandbox.runCliOrThrow(["-ec", script], { program: ["sh"] });
}

/** Returns the median wall time of `command` in milliseconds. `pauseBetweenRuns` lets detached processes exit. */
export async function measureWithHyperfine(
  sandbox: Sandbox,
  command: string,
  runCount = 40,
  pauseBetweenRuns = false,
): Promise<number> {
  const options = [
    "-N",
    "--warmup",
    "3",
    "--runs",
    `${runCount}`,
    "--export-json",
    "times.json",
    ...pauseBetweenRuns ? ["--prepare", "sleep 0.1"] : [],
  ];
  await sandbox.runCliOrThrow([...options, command], { program: ["hyperfine"] });
  return JSON.parse(await Deno.readTextFile(`${sandbox.directory}/times.json`)).results[0].median * 1000;
}

/** Returns the memory usage of `pid` in MB. `Anonymous` is private memory; `Rss` includes the shared executable. */
export function readMemoryMb(pid: number, field: "Anonymous" | "Rss"): number {
  return Number(new RegExp(`^${field}: +(\\d+)`, "m").exec(Deno.readTextFileSync(`/proc/${pid}/smaps_rollup`))![1]) *
    1024 / 1e6;
}

/** Returns the total user and system CPU time of `pids` in seconds. */
export function readCpuSeconds(pids: number[]): number {
  const ticks = pids.flatMap((pid) =>
    Deno.readTextFileSync(`/proc/${pid}/stat`).split(") ")[1].split(" ").slice(11, 13)
  );
  return ticks.reduce((sum, count) => sum + Number(count), 0) / 100;
}

/** Returns the total number of context switches of all threads of `pid`. */
export function countContextSwitches(pid: number): number {
  return [...Deno.readDirSync(`/proc/${pid}/task`)]
    .flatMap((
      { name },
    ) => [...Deno.readTextFileSync(`/proc/${pid}/task/${name}/status`).matchAll(/ctxt_switches:\s+(\d+)/g)])
    .reduce((sum, [, count]) => sum + Number(count), 0);
}
