/** V8 takes a millisecond to evaluate these patterns, so they are not at the module's top level. */
function measureCharacter(character: string): number {
  if (/[\p{Mn}\p{Me}\p{Cf}\u1160-\u11ff]/u.test(character)) return 0;
  // Emoji, and the East Asian wide and fullwidth blocks. Each half of a flag is narrow.
  const doubleWidthPattern =
    /(?!\p{Regional_Indicator})[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;
  return doubleWidthPattern.test(character) ? 2 : 1;
}

/** The width plus one of each code point below U+20000 that has been measured. */
let cachedWidths: Uint8Array | undefined;

/** Returns the number of terminal cells that the printable `codePoint` occupies: 0, 1 or 2. */
export function getCharacterWidth(codePoint: number): number {
  if (codePoint < 0x300) return 1;
  cachedWidths ??= new Uint8Array(0x20000);
  if (cachedWidths[codePoint]) return cachedWidths[codePoint] - 1;
  const width = measureCharacter(String.fromCodePoint(codePoint));
  cachedWidths[codePoint] = width + 1;
  return width;
}
