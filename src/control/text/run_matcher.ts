import type { Context, Script } from "node:vm";
import { RunwatchError } from "../../model/errors.ts";
import { raceAbort } from "../race_abort.ts";

/** Applies a regular expression. It is also run in a worker from its source, so it must not use outer variables. */
export type Matcher<T> = (pattern: RegExp, text: string) => T;

/** The longest time for which a match may block the caller's event loop. */
const INLINE_TIMEOUT_MS = 25;

/** `Worker.terminate` does not interrupt a match, so growing timeouts bound the CPU time used after an abort. */
const WORKER_TIMEOUTS_MS = [500, 2000, 8000];

/** A pattern with no quantifier and no group cannot backtrack. */
const BACKTRACKING_SYNTAX = /[*+?{(]/;

const WORKER_SOURCE = `import { createContext, Script } from "node:vm";
const sandbox = { script: new Script("match()"), context: createContext({}) };
onmessage = ({ data: { matcherSource, pattern, text, timeoutMs } }) => {
  const matcher = (0, eval)("(" + matcherSource + ")");
  pattern = (${toLinearPattern})(pattern);
  postMessage((${callWithTimeout})(sandbox, () => matcher(pattern, text), timeoutMs));
};`;

/** Returns `pattern` for V8's linear-time engine, if that supports its syntax. It is run in a worker from its source. */
function toLinearPattern(pattern: RegExp): RegExp {
  try {
    return new RegExp(pattern.source, `${pattern.flags}l`);
  } catch {
    return pattern;
  }
}

/** `script` calls the `match` of `context`. */
interface Sandbox {
  script: Script;
  context: Context;
}

let sandbox: Promise<Sandbox> | undefined;

/**
 * Returns the result of `callback`, or undefined after `timeoutMs`. It is also run in a worker from its source.
 *
 * If a script returns just as its timeout fires, Deno terminates the calling code instead, with no error. A script that
 * is within 5 ms of its timeout therefore stores its result and waits to be terminated.
 */
function callWithTimeout<T>(
  { script, context }: Sandbox,
  callback: () => T,
  timeoutMs: number,
): { result: T } | undefined {
  const returnDeadline = performance.now() + timeoutMs - 5;
  let outcome: { result: T } | undefined;
  context.match = () => {
    outcome = { result: callback() };
    while (performance.now() >= returnDeadline);
  };
  try {
    script.runInContext(context, { timeout: timeoutMs });
  } catch (error) {
    if ((error as { code?: string }).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
  } finally {
    context.match = undefined;
  }
  return outcome;
}

/**
 * Returns `matcher(pattern, text)` without blocking the event loop, however slow `pattern` is.
 *
 * @throws {RunwatchError} `usage`, if the match does not finish within the last of `WORKER_TIMEOUTS_MS`.
 */
export async function runMatcher<T>(
  matcher: Matcher<T>,
  pattern: RegExp,
  text: string,
  signal?: AbortSignal,
): Promise<T> {
  if (!BACKTRACKING_SYNTAX.test(pattern.source.replace(/\\./g, ""))) return matcher(pattern, text);
  sandbox ??= import("node:vm").then((vm) => ({ script: new vm.Script("match()"), context: vm.createContext({}) }));
  const outcome = callWithTimeout(await sandbox, () => matcher(pattern, text), INLINE_TIMEOUT_MS);
  return outcome ? outcome.result : await runInWorker(matcher, pattern, text, signal);
}

async function runInWorker<T>(matcher: Matcher<T>, pattern: RegExp, text: string, signal?: AbortSignal): Promise<T> {
  signal?.throwIfAborted();
  const worker = new Worker(`data:text/javascript,${encodeURIComponent(WORKER_SOURCE)}`, { type: "module" });
  try {
    for (const timeoutMs of WORKER_TIMEOUTS_MS) {
      const reply = Promise.withResolvers<{ result: T } | undefined>();
      worker.onmessage = ({ data }) => reply.resolve(data);
      worker.onerror = (event) => (event.preventDefault(), reply.reject(new Error(event.message)));
      worker.postMessage({ matcherSource: String(matcher), pattern, text, timeoutMs });
      const message = await raceAbort(reply.promise, signal);
      if (message) return message.result;
    }
  } finally {
    worker.terminate();
  }
  throw new RunwatchError(
    "usage",
    `Cannot match /${pattern.source}/: it took over ${WORKER_TIMEOUTS_MS.at(-1)! / 1000}s on ${text.length} ` +
      "characters; use fewer or bounded quantifiers, or anchor it with ^.",
  );
}
