// deno-lint-ignore-file no-control-regex -- escapes are this module's subject
import { toBytes, toText } from "../../text/bytes.ts";

/** Input that a terminal sends by itself: replies to queries, and focus reports. */
const TERMINAL_REPLIES =
  /^(?:\x1b(?:\[(?:[?>][\d;]*[cun]|\??[\d;]+(?:[Rnt]|\$y)|[IO])|[\]P][^\x07\x1b]*(?:\x07|\x1b\\)))+$/;

/** The reply to the query of the Program Status Protocol. */
const STATUS_REPLY = /\x1b\]7501;\?[^\x07\x1b]*(?:\x07|\x1b\\)/g;

/** Longer input is not searched for replies. */
const MAX_REPLY_BYTES = 1024;

/**
 * Returns `input` without a viewer's reply to the status query, which the supervisor has already answered. `isTyped`
 * is false if the input has only a terminal's replies.
 */
export function filterInput(input: Uint8Array): { bytes: Uint8Array; isTyped: boolean } {
  if (input.length > MAX_REPLY_BYTES || !input.includes(0x1b)) return { bytes: input, isTyped: true };
  const text = toText(input), remainingText = text.replace(STATUS_REPLY, "");
  return { bytes: remainingText === text ? input : toBytes(remainingText), isTyped: !TERMINAL_REPLIES.test(text) };
}
