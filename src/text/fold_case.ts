/**
 * Returns a form of `text` that is equal for strings that differ only in case or in Unicode normalization. ASCII letters
 * become upper case, as with SQLite's `upper`.
 */
export function foldCase(text: string): string {
  // Lower case first, so that `ẞ` becomes `SS` as `ß` does. The lower case of `İ` is `i` with a combining dot.
  return text.normalize().toLowerCase().replaceAll("i\u0307", "i").toUpperCase().normalize();
}
