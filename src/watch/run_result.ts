/** The final status of a run. `mod.ts` exports it as `Verdict`. */
export type FinalStatus = "done" | "error" | "stopped";

/** The details of a run's result. */
export interface RunResult {
  /** The command's exit code. Node's codes for a missing and a non-executable program are recorded as 127 and 126. */
  exitCode?: number | null;
  /** The cause of the status, of at most 32 ASCII characters, such as `"timeout"`. */
  reason?: string;
  /** A description of the failure, for the status `"error"`. */
  error?: string;
}

/** The words that untyped callers use for each status. */
const STATUS_PATTERNS: [FinalStatus, RegExp][] = [
  ["done", /^(done|ok|succe(ss|eded)|completed?|passed|true)$/i],
  ["stopped", /^(stopped|cancell?ed|aborted|killed)$/i],
  ["error", /^(error|fail(ed|ure)?|false)$/i],
];

/** The shell's exit codes for the values that Node reports when it cannot start a program. */
const SPAWN_EXIT_CODES = new Map([["-2", 127], ["ENOENT", 127], ["-13", 126], ["EACCES", 126]]);

function toText(value: unknown): string {
  return ["string", "number", "bigint", "boolean"].includes(typeof value) ? String(value).trim() : "";
}

/**
 * Converts the arguments of `done`, whatever their types, to a result that a registry accepts. `status` is undefined
 * only if the caller passed neither a status nor an exit code. `exitMessage` keeps an exit code outside 0 to 255.
 */
export function normalizeResult(
  status: unknown,
  result?: RunResult | null,
): { status?: FinalStatus; exitCode?: number; exitMessage?: string; reason?: string; error?: string } {
  const codeText = toText(typeof result === "object" ? result?.exitCode : result);
  const code = SPAWN_EXIT_CODES.get(codeText) ?? (/^-?\d+$/.test(codeText) ? Number(codeText) : undefined);
  const [namedStatus] = STATUS_PATTERNS.find(([, pattern]) => pattern.test(toText(status))) ?? [];
  const isKnown = namedStatus !== undefined || code !== undefined;
  const error = result?.error as unknown;
  return {
    status: namedStatus ?? (code === 0 ? "done" : isKnown || status !== undefined ? "error" : undefined),
    exitCode: code !== undefined && code >= 0 && code <= 255 ? code : undefined,
    exitMessage: code === undefined ? undefined : `exit ${code}`,
    reason: /^[ -~]{1,32}$/.exec(toText(result?.reason))?.[0],
    error: toText(error instanceof Error ? error.message : error) ||
      (isKnown ? undefined : `done() was called with the unknown status "${toText(status)}"`),
  };
}
