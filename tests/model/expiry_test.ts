import assert from "node:assert/strict";
import { getExpiryOutcome } from "../../src/model/expiry.ts";

const createRun = (status, fields) => ({ state: { status }, startedAt: 0, updatedAt: 0, ...fields });

Deno.test("a lease expires unless it is renewed, regardless of events", () => {
  const lease = { ms: 100, renewedAt: 50 };
  assert.equal(getExpiryOutcome(createRun("running", { lease }), null, 150), undefined);
  const { status, reason, endedAt } = getExpiryOutcome(createRun("running", { lease }), 151, 151);
  assert.deepEqual([status, reason, endedAt], ["lost", "lease", 151]);
  assert.equal(getExpiryOutcome(createRun("done", { lease }), null, 999), undefined);
});

Deno.test("without a lease, events and a pause defer the idle limit but not the lifetime limit", () => {
  const limits = { idleMs: 100, lifeMs: 1000 };
  assert.match(getExpiryOutcome(createRun("running", { limits }), null, 101).message, /no activity for 100ms/);
  assert.equal(getExpiryOutcome(createRun("running", { limits }), 50, 150), undefined);
  assert.equal(getExpiryOutcome(createRun("paused", { limits }), null, 1000), undefined);
  assert.match(getExpiryOutcome(createRun("paused", { limits }), 1001, 1001).message, /past the 1s/);
});
