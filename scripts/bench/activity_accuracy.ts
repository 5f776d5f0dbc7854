import { DEVELOPMENT_SCENARIOS } from "./activity/development_scenarios.ts";
import { HELD_OUT_SCENARIOS } from "./activity/held_out_scenarios.ts";
import { runScenario, type ScenarioResult } from "./activity/run_scenario.ts";
import { formatNumber, type ResultRow } from "./measure.ts";

/** Most scenarios are idle while they are observed. */
const MAX_CONCURRENCY = 4;

function createRow(name: string, expected: string, actual: string, isCorrect: boolean, latencyMs?: number): ResultRow {
  const latency = latencyMs === undefined ? "" : formatNumber(latencyMs, "ms");
  return { Scenario: name, Expected: expected, Detected: actual, Latency: latency, Met: isCorrect ? "yes" : "**no**" };
}

/** Benchmarks the accuracy of activity detection on real programs. */
export default async function* (): AsyncGenerator<ResultRow> {
  const summaries: ResultRow[] = [];
  for (
    const [setName, scenarios] of [["Development", DEVELOPMENT_SCENARIOS], ["Held-out", HELD_OUT_SCENARIOS]] as const
  ) {
    const results: ScenarioResult[] = [], pending = scenarios.entries();
    await Promise.all(Array.from({ length: MAX_CONCURRENCY }, async () => {
      for (const [index, scenario] of pending) results[index] = await runScenario(scenario);
    }));
    for (const [index, { name, isWaiting }] of scenarios.entries()) {
      const { activity: { state, source }, isCorrect, latencyMs } = results[index];
      const actual = source ? `${state} (${source})` : state;
      yield createRow(name, isWaiting ? "waiting" : "not waiting", actual, isCorrect, latencyMs);
    }
    const [waits, others] = [true, false].map((flag) =>
      results.filter((_, index) => scenarios[index].isWaiting === flag)
    );
    const foundCount = waits.filter(({ isCorrect }) => isCorrect).length;
    const falseCount = others.filter(({ isCorrect }) => !isCorrect).length;
    summaries.push(
      createRow(
        `**${setName}: waits found**`,
        "≥ 95%",
        `${foundCount} of ${waits.length}`,
        foundCount >= 0.95 * waits.length,
      ),
      createRow(`**${setName}: false waits**`, "0", `${falseCount} of ${others.length}`, falseCount === 0),
    );
  }
  yield* summaries;
}
