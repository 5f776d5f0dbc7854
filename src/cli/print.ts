import { getErrorMessage } from "../model/errors.ts";
import { writeAllSync } from "../os/write_all.ts";
import { toBytes } from "../text/bytes.ts";
import { escapeControlCharacters } from "../text/escapes.ts";

function writeOutput(stream: Pick<Deno.FsFile, "writeSync">, output: string | Uint8Array): void {
  writeAllSync(stream, typeof output === "string" ? toBytes(output) : output);
}

/** Writes `output` to stdout. On EPIPE, as when `head` has exited, the process exits with code 0. */
export function writeStdout(output: string | Uint8Array): void {
  try {
    writeOutput(Deno.stdout, output);
  } catch (error) {
    if (error instanceof Deno.errors.BrokenPipe) Deno.exit(0);
    throw error;
  }
}

/** Writes `text` to stderr, and ignores a failure. */
export function writeStderr(text: string): void {
  try {
    writeOutput(Deno.stderr, text);
  } catch {
    // No stream remains to report the failure on, and it must not change the exit code.
  }
}

/** Formats an error or a message as one stderr line, without the line feed. */
export function formatDiagnostic(errorOrMessage: unknown): string {
  return `runwatch: ${escapeControlCharacters(getErrorMessage(errorOrMessage))}`;
}

/** Prints an error or a message as one line on stderr. */
export function printDiagnostic(errorOrMessage: unknown): void {
  writeStderr(`${formatDiagnostic(errorOrMessage)}\n`);
}

/** Wraps `text` in the SGR parameters `style`, such as `31`, if stdout is a terminal and `NO_COLOR` is unset. */
export function applyAnsiStyle(style: string, text: string): string {
  return style && text && !Deno.noColor && Deno.stdout.isTerminal() ? `\x1b[${style}m${text}\x1b[0m` : text;
}
