import assert from "node:assert/strict";
import { ProbeScheduler } from "../../../src/supervisor/activity/probe_scheduler.ts";

Deno.test("a postponement also moves a probe that is already pending", async () => {
  const events = [], probed = Promise.withResolvers();
  const scheduler = new ProbeScheduler(() => probed.resolve(events.push("probe")));
  scheduler.scheduleProbe(1);
  AbortSignal.timeout(5).addEventListener("abort", () => events.push("timer"));
  scheduler.postponeProbe(50);
  await probed.promise;
  assert.deepEqual(events, ["timer", "probe"]);
});
