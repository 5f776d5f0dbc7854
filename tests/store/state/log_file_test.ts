import assert from "node:assert/strict";
import * as fc from "fast-check";
import { LogFileReader } from "../../../src/store/state/log_file_reader.ts";
import { LogFileWriter } from "../../../src/store/state/log_file_writer.ts";

/** Returns a hash of `offset`, so that output read at a wrong offset fails the comparison. */
const getExpectedByte = (offset: number) => Math.imul(offset, 2654435761) >>> 26;

const stepArbitrary = fc.record({
  length: fc.nat(1500),
  /** Whether to reopen the writer first, as a new attempt does. */
  reopen: fc.boolean(),
  /** The follower's read count after the write, and its buffer size. */
  reads: fc.nat(3),
  buffer: fc.integer({ min: 1, max: 900 }),
});

/** Reads from offset `from`, verifying each byte. Returns the end offset and the number of retained bytes. */
function readAndVerify(reader: LogFileReader, from: number, bufferSize: number, reads = Infinity) {
  let retainedBytes = 0;
  for (const chunk of reader.readRange(from, Infinity, new Uint8Array(bufferSize))) {
    if (chunk instanceof Uint8Array) {
      assert(chunk.every((byte, index) => byte === getExpectedByte(from + index)), `wrong bytes at offset ${from}`);
    }
    from += chunk instanceof Uint8Array ? chunk.length : chunk.gap;
    retainedBytes += chunk instanceof Uint8Array ? chunk.length : 0;
    if (--reads < 0) break;
  }
  return { end: from, retainedBytes };
}

Deno.test("for any sequence of writes and reads under a size limit, every reader gets the correct bytes and gaps", async () => {
  const property = fc.property(
    fc.array(stepArbitrary, { maxLength: 30, size: "max" }),
    fc.integer({ min: 1024, max: 20_000 }),
    fc.nat(),
    (steps, maxLogBytes, seed) => {
      using stack = new DisposableStack();
      const runDirectory = stack.adopt(Deno.makeTempDirSync(), (path) => Deno.removeSync(path, { recursive: true }));
      const follower = stack.use(new LogFileReader(runDirectory));
      let writer = new LogFileWriter(runDirectory, maxLogBytes), totalBytes = 0, cursor = 0;
      stack.defer(() => writer[Symbol.dispose]());
      for (const { length, reopen, reads, buffer } of steps) {
        if (reopen) writer[Symbol.dispose](), writer = new LogFileWriter(runDirectory, maxLogBytes);
        writer.write(Uint8Array.from({ length }, (_, index) => getExpectedByte(totalBytes + index)));
        totalBytes += length;
        assert.deepEqual([writer.offset, follower.getEndOffset()], [totalBytes, totalBytes]);
        cursor = readAndVerify(follower, cursor, buffer, reads).end;
      }
      const newReader = stack.use(new LogFileReader(runDirectory)),
        { end, retainedBytes } = readAndVerify(newReader, 0, 4096);
      assert.deepEqual([
        end,
        readAndVerify(follower, cursor, 4096).end,
        readAndVerify(newReader, seed % (totalBytes + 1), 100).end,
      ], [
        totalBytes,
        totalBytes,
        totalBytes,
      ]);
      assert(
        totalBytes <= maxLogBytes ? retainedBytes === totalBytes : retainedBytes <= maxLogBytes,
        `${retainedBytes} of ${totalBytes} bytes are retained with maxLogBytes ${maxLogBytes}`,
      );
      const edgeBytes = Math.min(totalBytes, Math.floor(maxLogBytes / 8));
      assert.equal(
        readAndVerify(newReader, totalBytes - edgeBytes, 4096).retainedBytes,
        edgeBytes,
        "the latest output is retained",
      );
      assert.equal(readAndVerify(newReader, 0, edgeBytes || 1, 0).retainedBytes, edgeBytes, "the start is retained");
    },
  );
  await fc.assert(property, { seed: 20270104, numRuns: 150 });
});
