import assert from "node:assert/strict";
import { escalateStop, type RemainingProcesses, type StopSignal } from "../../src/os/stop_escalation.ts";
import { withDeadline } from "../support/wait.ts";

const HOUR_MS = 3_600_000;

/** Runs a stop whose target returns `results` in turn. `getDeadline` receives the number of polls so far. */
async function recordSignals(results: RemainingProcesses[], getDeadline: (pollCount: number) => number) {
  const signals: (StopSignal | null)[] = [];
  const sendSignal = (name: StopSignal | null) => Promise.resolve(results[signals.push(name) - 1]);
  const target = { sendSignal, pollIntervalMs: { min: 1, max: 1 } };
  await withDeadline("the stop", escalateStop(target, () => getDeadline(signals.length)));
  return signals;
}

Deno.test("escalateStop sends SIGINT once, then SIGTERM once after the command has exited", async () => {
  const deadline = performance.now() + HOUR_MS;
  assert.deepEqual(
    await recordSignals(["command", "command", "others", "others", "nothing"], () => deadline),
    ["SIGINT", null, null, "SIGTERM", null],
  );
});

Deno.test("escalateStop repeats SIGKILL once the deadline has moved into the past", async () => {
  assert.deepEqual(
    await recordSignals(
      ["command", "others", "nothing"],
      (pollCount) => pollCount === 0 ? performance.now() + HOUR_MS : 0,
    ),
    ["SIGINT", "SIGKILL", "SIGKILL"],
  );
});
