import assert from "node:assert/strict";
import { sleep } from "../../src/os/timers.ts";
import { waitForTrailingOutput } from "../../src/os/trailing_output.ts";

Deno.test("time during which the event loop is blocked does not count towards the wait for trailing output", async () => {
  const endOfFile = Promise.withResolvers<void>();
  let isAtEndOfFile = false;
  await waitForTrailingOutput({
    readers: [{ endOfFile: endOfFile.promise, byteCount: 0, isPaused: false }],
    cancelled: new Promise(() => {}),
    isStopping: () => false,
    readFilterState() {
      // Blocks for longer than DAEMON_TIMEOUT_MS. The output ends on the next iteration of the event loop.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
      sleep(0).then(() => {
        isAtEndOfFile = true;
        endOfFile.resolve();
      });
      return Promise.resolve(undefined);
    },
  });
  assert(isAtEndOfFile);
});
