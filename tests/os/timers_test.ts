import assert from "node:assert/strict";
import { completesWithinTimeout, sleep, startTimer, withTimeout } from "../../src/os/timers.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { withDeadline } from "../support/wait.ts";

const MODULE_URL = new URL("../../src/os/timers.ts", import.meta.url).href;
const ONE_HOUR_MS = 3_600_000;

Deno.test("a cancelled timer does not fire, nor does one beyond the native delay limit", async () => {
  const firedTimers = [];
  startTimer(1, () => firedTimers.push("cancelled")).cancel();
  using _long = startTimer(2 ** 31, () => firedTimers.push("long"));
  using _infinite = startTimer(Infinity, () => firedTimers.push("infinite"), { unref: true });
  startTimer(-1, () => firedTimers.push("negative"));
  await sleep(20);
  assert.deepEqual(firedTimers, ["negative"]);
});

Deno.test("sleep resolves when its signal aborts, or has already aborted", async () => {
  const controller = new AbortController();
  const pendingSleep = sleep(ONE_HOUR_MS, controller.signal);
  controller.abort();
  const results = await withDeadline("both sleeps", Promise.all([pendingSleep, sleep(ONE_HOUR_MS, controller.signal)]));
  assert.deepEqual(results, [undefined, undefined]);
});

Deno.test("withTimeout propagates a rejection, and completesWithinTimeout handles it", async () => {
  const pendingPromise = new Promise(() => {});
  assert.equal(await withTimeout(ONE_HOUR_MS, Promise.resolve(7)), 7);
  assert.equal(await withTimeout(1, pendingPromise), undefined);
  await assert.rejects(withTimeout(ONE_HOUR_MS, Promise.reject(new RangeError())), RangeError);
  assert.equal(await completesWithinTimeout(Promise.reject(new RangeError()), ONE_HOUR_MS), true);
  assert.equal(await completesWithinTimeout(pendingPromise, 1), false);
});

/** Runs `script` with `startTimer` in scope, and returns its stdout. */
async function evaluateScript([program, ...args]: string[], script: string) {
  const source = `const { startTimer } = await import("${MODULE_URL}"); ${script}`;
  await using child = new Deno.Command(program, { args: [...args, source], stdout: "piped" }).spawn();
  return new TextDecoder().decode((await withDeadline(`${program} to exit`, child.output())).stdout);
}

const DENO_ARGV = [Deno.execPath(), "eval"], NODE_ARGV = ["node", "--no-warnings", "--input-type=module", "--eval"];

for (const [runtime, argv, options] of [["Deno", DENO_ARGV, {}], ["Node", NODE_ARGV, requirePrograms("node")]]) {
  Deno.test(`a timer keeps a ${runtime} process alive, unless it is cancelled or unref is set`, options, async () => {
    const script = `
      startTimer(50, () => console.log("fired"));
      startTimer(${ONE_HOUR_MS}, () => {}).cancel();
      startTimer(${ONE_HOUR_MS}, () => {}, { unref: true });`;
    assert.equal(await evaluateScript(argv, script), "fired\n");
  });
}

Deno.test("on Deno a timer does not call setTimeout, whose first call delays start-up", async () => {
  const script = `globalThis.setTimeout = undefined; startTimer(1, () => console.log("fired"));`;
  assert.equal(await evaluateScript(DENO_ARGV, script), "fired\n");
});
