import assert from "node:assert/strict";
import * as fc from "fast-check";
import { findRelevantEscape } from "../../src/terminal/find_relevant_escape.ts";
import { toBytes } from "../../src/text/bytes.ts";

const SKIPPED_PARTS = ["a", "text ", "\r\n", "[1h", "\x1b[m", "\x1b[38;5;208m", "\x1b[12;40H", "\x1b[K"];
const RELEVANT_PARTS = ["\x1b[6n", "\x1b[?1049h", "\x1b[>4;2m", "\x1b[2 q", "\x1b]0;title\x07", "\x1b=", "\x1b[1\n"];

Deno.test("findRelevantEscape skips styles and movements, and never passes a mode or a query", () => {
  const skippedText = fc.array(fc.constantFrom(...SKIPPED_PARTS), { maxLength: 30 }).map((parts) => parts.join(""));
  fc.assert(
    fc.property(skippedText, fc.constantFrom(...RELEVANT_PARTS), skippedText, (before, escape, after) => {
      const data = toBytes(before + escape + after);
      const index = findRelevantEscape(data, new DataView(data.buffer), 0);
      assert.equal(data[index], 0x1b);
      // It may stop at a sequence that shares a four-byte word with the relevant one.
      assert(index <= before.length && index >= before.lastIndexOf("\x1b", before.length - 4), `${index}`);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
