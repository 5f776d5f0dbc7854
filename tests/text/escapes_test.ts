import assert from "node:assert/strict";
import * as fc from "fast-check";
import { toBytes, toText } from "../../src/text/bytes.ts";
import {
  escapeControlCharacters,
  getCompleteCharactersLength,
  getCompletePrefixLength,
  stripEscapes,
} from "../../src/text/escapes.ts";

const options = { seed: 1, numRuns: 500 };
const readable = ["a", "m", "[", "é", "語", "😀", "\ufeff", "\r", "\n", "\t"];
const escapes = [
  "\x1b[1;31m",
  "\x1b[?2004h",
  "\x1b[2 q",
  "\x1b]0;títle\x07",
  "\x1b]8;;http://a.test\x1b\\",
  "\x1bPq#0\x1b\\",
  "\x1b(B",
  "\x1b7",
  "\x07",
  "\b",
  "\0",
];
const fragments = fc.array(fc.constantFrom(...readable, ...escapes), { maxLength: 15 });

Deno.test("stripEscapes leaves exactly the readable text", async () => {
  await fc.assert(
    fc.property(fragments, (fragments) => {
      assert.equal(
        stripEscapes(fragments.join("")),
        fragments.filter((fragment) => readable.includes(fragment)).join(""),
      );
    }),
    options,
  );
});

Deno.test("a control string without a terminator hides only the rest of its line", () => {
  assert.equal(stripEscapes("a\x1b]0;title\nb"), "a\nb");
});

Deno.test("output split at getCompletePrefixLength strips to the same text in two parts as in one", async () => {
  await fc.assert(
    fc.property(fragments, (fragments) => {
      const bytes = toBytes(fragments.join(""));
      for (let end = 0; end <= bytes.length; end++) {
        const cut = getCompletePrefixLength(bytes.subarray(0, end));
        const parts = [bytes.subarray(0, cut), bytes.subarray(cut)].map((part) => stripEscapes(toText(part)));
        assert.equal(parts.join(""), stripEscapes(fragments.join("")));
      }
      assert.equal(getCompletePrefixLength(bytes), bytes.length);
    }),
    options,
  );
});

Deno.test("getCompleteCharactersLength excludes only an incomplete character", () => {
  const bytes = toBytes("aé語😀");
  const lengths = Array.from(
    { length: bytes.length + 1 },
    (_, end) => getCompleteCharactersLength(bytes.subarray(0, end)),
  );
  assert.deepEqual(lengths, [0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10]);
  for (const invalidByte of [0x80, 0xc0, 0xff]) {
    assert.equal(getCompleteCharactersLength(Uint8Array.of(97, invalidByte)), 2);
  }
});

Deno.test("escapeControlCharacters escapes every character that could control a terminal", () => {
  assert.equal(escapeControlCharacters("a\tb\n\x1b[2J\x9b\u202e語"), "a\\tb\\n\\e[2J\\x9b\\u202e語");
});
