import assert from "node:assert/strict";
import * as fc from "fast-check";
import { applyTransition } from "../../src/model/transition.ts";

const LIVE = ["running", "paused"], FINAL = ["done", "error", "stopped", "lost"];
const createState = (status, endedAt) => LIVE.includes(status) ? { status } : { status, exitCode: 0, endedAt };
const createRun = (status) =>
  Object.freeze({ state: createState(status, 1), attempt: 1, command: "a", startedAt: 0, logStart: 0, history: [] });

Deno.test("a live run takes any state, a result is final, and only the owner replaces lost", () => {
  for (const from of [...LIVE, ...FINAL]) {
    for (const to of [...LIVE, ...FINAL]) {
      for (const byOwner of [false, true]) {
        const changeState = () => applyTransition(createRun(from), { to: createState(to, 2), byOwner }, 9);
        const allowed = LIVE.includes(from) || (from === "lost" && byOwner);
        if (allowed) assert.deepEqual(changeState(), { ...createRun(from), state: createState(to, 2), updatedAt: 9 });
        else if (from === to) assert.deepEqual(changeState(), { ...createRun(from), updatedAt: 9 });
        else assert.throws(changeState, { kind: "refused", message: `session is ${from}; cannot change status` });
      }
    }
  }
});

Deno.test("resuming starts a new attempt and keeps the old one, but only after an end", () => {
  const resume = { command: "b", logStart: 7 };
  for (const from of LIVE) assert.throws(() => applyTransition(createRun(from), { resume }, 9), { kind: "refused" });
  for (const from of FINAL) {
    const history = [{ attempt: 1, command: "a", startedAt: 0, logStart: 0, outcome: createState(from, 1) }];
    const expected = { ...resume, state: { status: "running" }, attempt: 2, startedAt: 9, updatedAt: 9, history };
    assert.deepEqual(applyTransition(createRun(from), { resume }, 9), expected);
  }
});

Deno.test("no series of changes alters an attempt's known result", async () => {
  const change = fc.record({ status: fc.constantFrom(...LIVE, ...FINAL, "resume"), byOwner: fc.boolean() });
  await fc.assert(
    fc.property(fc.array(change, { maxLength: 30 }), (changes) => {
      let run = createRun("running");
      const results = [];
      for (const [now, { status, byOwner }] of changes.entries()) {
        const change = status === "resume" ? { resume: { logStart: now } } : { to: createState(status, now), byOwner };
        try {
          run = applyTransition(run, change, now);
        } catch (error) {
          assert.equal(error.kind, "refused");
        }
        if (["done", "error", "stopped"].includes(run.state.status)) results[run.attempt - 1] ??= run.state;
        const states = [...run.history.map(({ outcome }) => outcome), run.state];
        assert.equal(states.length, run.attempt);
        results.forEach((result, i) => assert.deepEqual(states[i], result));
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

Deno.test("errorMessage is stored only in an error outcome that has no message", () => {
  const failedRun = applyTransition(createRun("error"), { errorMessage: "first" }, 9);
  assert.deepEqual(failedRun.state, { ...createState("error", 1), message: "first" });
  for (const run of [failedRun, ...["running", "paused", "done", "stopped", "lost"].map(createRun)]) {
    assert.equal(applyTransition(run, { errorMessage: "second" }, 10), run);
  }
});
