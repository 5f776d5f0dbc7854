/** The length of the ids that lists display. A shorter text, such as `add` or `2024`, would match ids by chance. */
const MIN_ID_MATCH_LENGTH = 8;

/** Returns whether `RunFilter.text` with this value is also compared with run ids. */
export function isIdSearch(text: string): boolean {
  return text.length >= MIN_ID_MATCH_LENGTH;
}
