import assert from "node:assert/strict";
import * as fc from "fast-check";
import { concatBytes, toBytes, toText } from "../../../src/text/bytes.ts";
import { Masker } from "../../../src/text/masking/masker.ts";
import { generateText } from "./support.ts";

const STYLES = ["\x1b[m", "\x1b[1m", "\x1b[38;5;208m", "\x1b[38;2;10;20;30m".repeat(20), "\x1b(B"];
const CONTROLS = ["\x1b[K", "\x1b[12;40H", "\x1b[?25l", "\x1b7", "\x1b([", "\0", "\0".repeat(300), "\x7f", "\r\n"];
const OVERWRITES = ["x\b", " \b", "x\x1b[D", "\r", " \r", "\x1b[C", "\x1b[3G", "\x1b]0;títle\x07"];
const TEXTS = ["building ", "a", " ".repeat(70), "\n", "\t", "module ".repeat(90), `\x1b[${"1".repeat(2100)}`];
const BINARY = ["é", "é\bé", "éa\ré", "語\0\0\b\x01語", "é\x1bé", "éab\bcé".repeat(40), "語".repeat(30)];

function maskInChunks(text, secrets, chunkBytes) {
  const masker = new Masker(secrets), bytes = toBytes(text), chunks = [];
  for (let offset = 0; offset < bytes.length; offset += chunkBytes) {
    chunks.push(masker.push(bytes.subarray(offset, offset + chunkBytes)).slice());
  }
  return toText(concatBytes([...chunks, masker.flush()]));
}

const LONG_SECRETS = { LONG: generateText(30, 1), SPACED: "Xy correct horse" };

for (
  const [name, secrets, fillers] of [
    ["coloured text", { ...LONG_SECRETS, SHORT: "Zq7xW" }, [...STYLES, ...TEXTS, "\r\n"]],
    ["full-screen output", { ...LONG_SECRETS, SHORT: "Zq7xW" }, [...STYLES, ...CONTROLS, ...OVERWRITES, ...TEXTS]],
    ["binary output", LONG_SECRETS, [...BINARY, "\0", "\x1b[m"]],
    ["binary output for a short secret", { SHORT: "Zq7xW" }, BINARY],
    ["binary output for a non-ASCII secret", { ACCENTED: "éaébécédéeéf" }, BINARY],
  ]
) {
  Deno.test(`filtering ${name} masks what reading every byte masks`, () => {
    const filler = fc.array(fc.constantFrom(...fillers), { maxLength: 60, size: "max" }).map((parts) => parts.join(""));
    const splitSecret = fc.tuple(
      fc.constantFrom(...Object.values(secrets), `ghp_${generateText(36, 2)}`),
      fc.array(fc.tuple(fc.nat(12), fc.constantFrom(...STYLES, ...CONTROLS, ...OVERWRITES)), { maxLength: 3 }),
    ).map(([value, splits]) =>
      [...value].map((char, index) => (splits.find(([splitIndex]) => splitIndex === index)?.[1] ?? "") + char).join("")
    );
    let maskCount = 0;
    fc.assert(
      fc.property(fc.array(fc.tuple(filler, splitSecret, filler), { minLength: 1, maxLength: 4 }), (parts) => {
        const text = parts.flat().join("");
        // Chunks of this size are too short for the filter.
        const expected = maskInChunks(text, secrets, 64);
        assert.equal(maskInChunks(text, secrets, Infinity), expected);
        maskCount += Number(expected !== text);
      }),
      { seed: 1, numRuns: 200 },
    );
    assert(maskCount > 130, `${maskCount}`);
  });
}

Deno.test("a secret that contains a style or a control character is masked in coloured text", () => {
  for (const value of ["Zq\x1b[1m7xW-secret", "Zq7\x01xW-secret"]) {
    const padding = "\x1b[32mmodule\x1b[0m ".repeat(200);
    assert.doesNotMatch(maskInChunks(padding + value + padding, { VALUE: value }, Infinity), /xW-secret/);
  }
});

Deno.test("a short secret is masked at every distance from a control character, at both alignments", () => {
  for (const control of ["\b", "\r", "\x1b[K", "é\bé\0"]) {
    for (let distance = 0; distance < 160; distance++) {
      const text = `${".".repeat(distance % 2)}${control}${".".repeat(distance >> 1)}Zq7xW${".".repeat(600)}`;
      assert.equal(maskInChunks(text, { SHORT: "Zq7xW" }, Infinity), text.replace("Zq7xW", "[masked:SHORT]"));
    }
  }
});
