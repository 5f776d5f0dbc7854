import assert from "node:assert/strict";
import * as fc from "fast-check";
import { LogEntryParser } from "../../../src/backends/docker/log_entry_parser.ts";
import { LogSnapshot } from "../../../src/backends/docker/log_snapshot.ts";
import { AnchorTracker } from "../../../src/backends/docker/output_anchor.ts";
import { createSyncMarker, SyncMarkerParser } from "../../../src/backends/docker/sync_marker.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { formatSequence } from "../../support/seq.ts";

const ENTRY_BYTES = 16_384;

function splitIntoChunks(text: string, sizes: number[]) {
  const bytes = new TextEncoder().encode(text), chunks = [];
  for (let offset = 0; offset < bytes.length;) {
    chunks.push(bytes.slice(offset, offset += sizes[chunks.length % sizes.length]));
  }
  return chunks;
}

Deno.test("log entries yield the original lines, whether or not the engine drops the line feed of a long one", () => {
  const lengths = fc.array(fc.constantFrom(0, 5, ...[-32, -1, 0, 1, ENTRY_BYTES].map((delta) => ENTRY_BYTES + delta)));
  const sizes = fc.array(fc.integer({ min: 500, max: 40_000 }), { minLength: 1 });
  const property = fc.property(lengths, sizes, fc.boolean(), (lineLengths, chunkSizes, omitsLineFeed) => {
    const lines = lineLengths.map((length) => "x".repeat(length));
    const entries = lines.flatMap((line, index) => {
      const header = `2027-01-01T00:00:00.${String(index).padStart(9, "0")}Z  `, fragments = [];
      for (let start = 0; start <= line.length; start += ENTRY_BYTES) {
        fragments.push(header + line.slice(start, start + ENTRY_BYTES));
      }
      return [...fragments, omitsLineFeed && fragments.length > 1 ? "" : "\n"];
    });
    const parser = new LogEntryParser();
    const output = splitIntoChunks(entries.join(""), chunkSizes).map((chunk) => parser.push(chunk));
    const { bytes, endsLongLine } = parser.flush();
    return `${Buffer.concat([...output, bytes])}${omitsLineFeed && endsLongLine ? "\n" : ""}` ===
      lines.map((line) => `${line}\n`).join("");
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

Deno.test("a sync marker is removed at any chunk boundary, and other escapes are kept", () => {
  const { text, nonce } = createSyncMarker("run"), otherMarker = `${createSyncMarker("other").text}\n`;
  for (let chunkSize = 1; chunkSize < 40; chunkSize++) {
    const parser = new SyncMarkerParser("run");
    const parts = splitIntoChunks(`a\x1b${text}\r\n\x1b[1m${otherMarker}${text}\nb\x1b_`, [chunkSize])
      .flatMap((chunk) => parser.push(chunk));
    const output = [...parts, parser.flush()].map((part) => Buffer.from(part)).join("");
    assert.equal(output, `a\x1b${nonce}\x1b[1m${otherMarker}${nonce}b\x1b_`);
  }
});

Deno.test("a rotated log is aligned by its anchor, and an ambiguous position repeats nothing", async () => {
  await using sandbox = new Sandbox();
  let attempt = 0;
  const alignSnapshot = (recorded: string, retained: string) => {
    using tracker = new AnchorTracker(sandbox.directory, ++attempt);
    using snapshot = new LogSnapshot(sandbox.directory);
    splitIntoChunks(recorded, [7]).forEach((chunk, index) => tracker.trackOutput(chunk, "stdout", 7 * index));
    for (const chunk of splitIntoChunks(retained, [100])) snapshot.appendOutput(chunk, "stdout");
    const { startOffsets, isComplete } = snapshot
      .alignWithAnchor(tracker.anchors, { stdout: recorded.length, stderr: 0 }, { mayBeRotated: true, isExact: true });
    return [retained.slice(recorded.length - startOffsets.stdout), isComplete];
  };
  const recorded = formatSequence(1, 1000), unrecorded = formatSequence(1001, 1500);
  assert.deepEqual(alignSnapshot(recorded, formatSequence(500, 1500)), [unrecorded, true]);
  assert.deepEqual(alignSnapshot(recorded, formatSequence(999, 1500)), [unrecorded, true]);
  assert.deepEqual(alignSnapshot(recorded, formatSequence(1200, 1500)), [formatSequence(1200, 1500), false]);
  assert.deepEqual(alignSnapshot(`${recorded}\n`, "a\nb\n"), ["a\nb\n", false]);
  assert.deepEqual(alignSnapshot("y\n".repeat(1000), `${"y\n".repeat(900)}end\n`), ["end\n", false]);
});
