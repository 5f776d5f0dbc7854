import { LogFileReader } from "../../store/state/log_file_reader.ts";
import { toText } from "../../text/bytes.ts";
import { stripEscapes } from "../../text/escapes.ts";

/** start-command's causes of memory exhaustion that show in the output, each with the message that its runtime prints. */
const EVIDENCE_PATTERNS: Record<string, RegExp> = {
  "v8-heap-limit": /FATAL ERROR: .*(?:heap out of memory|heap limit)|Fatal JavaScript out of memory/,
  "go-runtime": /fatal error: (?:runtime: )?out of memory|runtime: out of memory/,
  "kernel-oom-killer": /Out of memory: Kill(?:ed)? process/,
  "allocation-failure":
    /std::bad_alloc|memory allocation of \d+ bytes failed|OutOfMemoryError|^MemoryError\b|Cannot allocate memory/,
};

/** A runtime that exhausts its memory exits right after its message and a stack trace. */
const SEARCHED_BYTES = 64 << 10;

const MAX_EVIDENCE_LENGTH = 300;

/** Returns the cause and the line that shows it, if the end of the attempt's log, from `logStart`, reports exhausted memory. */
export function findMemoryEvidence(
  runDirectory: string,
  logStart: number,
): { cause: string; line: string } | undefined {
  using log = new LogFileReader(runDirectory);
  const size = log.getEndOffset();
  let text = "";
  for (const chunk of log.readRange(Math.max(logStart, size - SEARCHED_BYTES), size)) {
    if (chunk instanceof Uint8Array) text += toText(chunk);
  }
  const lines = stripEscapes(text).split(/[\r\n]+/).map((line) => line.trim().slice(0, MAX_EVIDENCE_LENGTH));
  for (const [cause, pattern] of Object.entries(EVIDENCE_PATTERNS)) {
    const line = lines.findLast((line) => pattern.test(line));
    if (line) return { cause, line };
  }
}
