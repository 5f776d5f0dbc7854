import { concatBytes, EMPTY_BYTES, LINE_FEED, toBytes } from "../text/bytes.ts";
import { maskString } from "../text/masking/masker.ts";
import type { Secrets } from "../text/masking/secrets.ts";
import { ignoreNotFound } from "../store/state/state_directory.ts";

/** Size limit of `supervisor.log`. The oldest lines are dropped first. */
const MAX_LOG_BYTES = 64 << 10;

/** Size limit of one entry, so that a single error cannot evict all the others. */
const MAX_ENTRY_BYTES = 8 << 10;

/**
 * Appends a timestamp and the stack of `error` to `supervisor.log` in `runDirectory`, with `secrets` masked. The file
 * is created by the first error. This never throws.
 */
export function logSupervisorError(runDirectory: string, secrets: Secrets, error: unknown): void {
  try {
    const path = `${runDirectory}/supervisor.log`;
    const text = `${new Date().toISOString()} ${formatErrorChain(error)}`;
    // Masks before truncating, which could otherwise leave the prefix of a secret.
    const entry = toBytes(maskString(text, secrets)).subarray(0, MAX_ENTRY_BYTES);
    const previous = ignoreNotFound(() => Deno.readFileSync(path)) ?? EMPTY_BYTES;
    const content = concatBytes([previous, entry, Uint8Array.of(LINE_FEED)]);
    const excessBytes = content.length - MAX_LOG_BYTES;
    const start = excessBytes > 0 ? content.indexOf(LINE_FEED, excessBytes - 1) + 1 : 0;
    Deno.writeFileSync(path, content.subarray(start), { mode: 0o600 });
  } catch {
    // A full disk or a deleted run directory must not fail the run.
  }
}

/** `Deno.inspect` is not used: it escapes and truncates strings, after which a secret would not match its mask. */
function formatErrorChain(error: unknown, remainingDepth = 4): string {
  if (!(error instanceof Error)) return String(error);
  const hasCause = error.cause !== undefined && remainingDepth > 0;
  return (error.stack ?? String(error)) +
    (hasCause ? `\nCaused by: ${formatErrorChain(error.cause, remainingDepth - 1)}` : "");
}
