import { toBytes, toText } from "../text/bytes.ts";
import { formatGapMarker, stripEscapes } from "../text/escapes.ts";
import type { OutputChunk } from "../text/output_chunk.ts";
import { LineRenderer } from "../text/rendering/line_renderer.ts";
import type { OutputPayload } from "./wire.ts";

/** A backspace, or a control sequence that moves the cursor. Without one, removing the escapes gives the same text. */
// deno-lint-ignore no-control-regex
const CURSOR_MOVEMENT = /\x08|\x1b\[[\d;]*[A-Hdf]/;

/** An event is rendered alone, on a screen that is larger than usual terminals. */
const EVENT_SCREEN = { cols: 500, rows: 200 };

/** Rendering may lengthen a message up to this length. Cursor movements can expand to any number of spaces. */
const MAX_EXPANDED_LENGTH = 4096;

/** Returns the text that the terminal output `bytes` displays. `text` is their decoding. */
function toReadableText(bytes: Uint8Array, text: string): string {
  if (!CURSOR_MOVEMENT.test(text)) return stripEscapes(text);
  const renderer = new LineRenderer({ terminal: EVENT_SCREEN });
  const lines = toText(renderer.push(bytes).bytes) + toText(renderer.end().bytes);
  // A leading carriage return lets a reader overwrite the previous event's last line.
  const message = (/^\r(?!\n)/.test(text) ? "\r" : "") + lines.replaceAll("\n", "\r\n");
  const maxLength = Math.max(text.length, MAX_EXPANDED_LENGTH);
  return message.length <= maxLength ? message : message.replace(/ {2,}/g, " ").slice(0, maxLength).toWellFormed();
}

/** Returns the payload of the `log` event for `output`. A terminal's `message` is the text that it displays. */
export function toOutputPayload(output: OutputChunk, terminal: boolean): OutputPayload {
  if (!(output instanceof Uint8Array)) return { message: formatGapMarker(output.gap), gap: output.gap };
  const text = toText(output);
  const message = terminal ? toReadableText(output, text) : text;
  return message === text && !text.includes("\ufffd") ? { message } : { message, raw: output.toBase64() };
}

/**
 * Returns the output in a `log` event's payload, or undefined if it has none. `encodeText` encodes UTF-8.
 *
 * @throws {SyntaxError} If `raw` is not base64.
 */
export function fromOutputPayload(
  payload: unknown,
  encodeText: (text: string) => Uint8Array = toBytes,
): OutputChunk | undefined {
  const { message, raw, gap } = (payload ?? {}) as Partial<Record<keyof OutputPayload, unknown>>;
  if (typeof gap === "number" && Number.isSafeInteger(gap) && gap > 0) return { gap };
  if (typeof raw === "string") return Uint8Array.fromBase64(raw);
  return typeof message === "string" ? encodeText(message) : undefined;
}
