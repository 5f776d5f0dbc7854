/** Returns the integers `from` to `to` inclusive, one per line, as `seq` prints them. */
export function formatSequence(from: number, to: number) {
  return Array.from({ length: to - from + 1 }, (_, index) => `${from + index}\n`).join("");
}
