import { concatBytes, toBytes, toText } from "../../../src/text/bytes.ts";
import { Masker } from "../../../src/text/masking/masker.ts";
import type { Secrets } from "../../../src/text/masking/secrets.ts";

/** Masks `text` in chunks that end at `cuts`, modulo its length. `releasesPrefixes` simulates a pause after each. */
export function maskInChunks(secrets: Secrets | null, text: string, cuts: number[] = [], releasesPrefixes = false) {
  const masker = new Masker(secrets);
  const bytes = toBytes(text);
  const edges = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  const parts = edges.slice(1).flatMap((end, i) => {
    const chunk = bytes.slice(edges[i], end);
    const safe = masker.push(chunk).slice();
    chunk.fill(0); // Readers reuse their buffers.
    return releasesPrefixes ? [safe, masker.release().slice()] : [safe];
  });
  return toText(concatBytes([...parts, masker.flush()]));
}

/** Returns `length` deterministic characters of `alphabet`, so that the repository contains no realistic token. */
export function generateText(
  length: number,
  seed = 1,
  alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
) {
  let state = seed;
  return Array.from(
    { length },
    () => alphabet[((state = Math.imul(state, 1103515245) + 12345 | 0) >>> 8) % alphabet.length],
  ).join("");
}
