import assert from "node:assert/strict";
import { DEFAULT_STOP_TIMEOUT_MS, getStopTimeout } from "../../src/model/stop_timeout.ts";

Deno.test("getStopTimeout accepts milliseconds and durations, and otherwise returns the default", () => {
  assert.deepEqual([0, 1.9, "250", "1s"].map((timeoutMs) => getStopTimeout({ timeoutMs })), [0, 1, 250, 1000]);
  for (const timeoutMs of [undefined, null, -1, 1e99, "soon", "", {}, [], true]) {
    assert.equal(getStopTimeout({ timeoutMs }), DEFAULT_STOP_TIMEOUT_MS);
  }
  assert.equal(getStopTimeout(null), DEFAULT_STOP_TIMEOUT_MS);
});
