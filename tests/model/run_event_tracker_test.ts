import assert from "node:assert/strict";
import { RunEventTracker } from "../../src/model/run_event_tracker.ts";

Deno.test("a question that precedes the run's registration is reported once, and older reports are ignored", () => {
  const tracker = new RunEventTracker({}, 0), toTime = (timeMs) => new Date(timeMs).toISOString();
  const update = (state, timeMs) =>
    tracker.update({
      ...{ id: "a", attempt: 1, status: "running", startedAt: toTime(100), endedAt: null },
      activity: { state, since: toTime(timeMs) },
    }).map(({ type }) => type);
  assert.deepEqual(update("unknown", 100), ["started"]);
  assert.deepEqual(update("waiting", 60), ["waiting"]);
  assert.deepEqual([update("unknown", 100), update("working", 50), update("waiting", 60)], [[], [], []]);
  assert.deepEqual(update("working", 70), ["working"]);
});
