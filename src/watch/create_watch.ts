import { truncateText } from "../client/event_drafts.ts";
import type { RegistryOptions } from "../client/registry_client.ts";
import type { PatchRequest, RegisterRequest } from "../model/wire.ts";
import { completesWithinTimeout } from "../os/timers.ts";
import { findSecrets } from "../text/masking/find_secrets.ts";
import { maskString } from "../text/masking/masker.ts";
import type { Secrets } from "../text/masking/secrets.ts";
import { type Announce, announceOnStep, type StepTarget, type ToolCall } from "./announce.ts";
import { CircuitBreaker } from "./circuit_breaker.ts";
import { CLOSE_TIMEOUT_MS, closeSession } from "./close_session.ts";
import { createErrorLogger, type Logger } from "./logger.ts";
import { createNoopHandle, createRunHandle, createUploader, type RunHandle, type WatchContext } from "./run_handle.ts";

/** Options of {@linkcode createWatch}. */
export interface WatchOptions extends Omit<RegistryOptions, "baseUrl" | "token">, StepTarget {
  /** The registry's base URL, which ends in `/v1`. If it is unset or empty, every run is unwatched. */
  baseUrl: string | null | undefined;
  /** The bearer token. If it is unset or empty, every run is unwatched. */
  token: string | null | undefined;
  /** Replaces the default announcement, for other chat protocols. */
  announce?: Announce;
  /** Receives each failure with its cause. Default: failures are not logged. */
  logger?: Logger;
  /** The `agent` label of the sessions. Default: `"runwatch"`. */
  agent?: string;
  /** The maximum duration of `watch()`, of `done()`, and of back-pressure from a slow registry. Default: 2,000. */
  timeoutMs?: number;
  /** Values to mask in titles, output and steps before they are sent: an array, or an object keyed by name. */
  secrets?: Readonly<Record<string, string | undefined>> | readonly (string | undefined)[];
  /** With false, output is sent as its exact bytes. Titles and steps are masked regardless. Default: true. */
  mask?: boolean;
}

/**
 * Creates a session for a tool call and announces it. Never rejects: after any failure the run is unwatched, and the
 * handle's members have no effect.
 *
 * @param sandbox The id of the sandbox that runs the command. If it is unset or empty, the run is unwatched.
 * @param toolCall The tool call on which the session is announced.
 * @param title A description of the run, such as its command. Truncated to 120 UTF-16 code units.
 */
export type Watch = <Call extends object = ToolCall>(
  sandbox: string | null | undefined,
  toolCall?: (Call & ToolCall) | null,
  title?: string,
) => Promise<RunHandle>;

/** In UTF-16 code units. That is at most 360 bytes of UTF-8, which is below `LIMITS.title`. */
const MAX_TITLE_LENGTH = 120;
const DEFAULT_TIMEOUT_MS = 2000;
/** Subtracted from `timeoutMs` to compensate for timer latency. */
const TIMER_MARGIN_MS = 25;

/**
 * Returns the function that makes a tool call watchable. It performs no I/O, so call it once for each chat request.
 *
 * @example
 * ```ts
 * import { createWatch } from "@runwatch/runwatch";
 *
 * async function runTests(token: string, res: { write(text: string): unknown }) {
 *   const watch = createWatch({ baseUrl: "http://127.0.0.1:7433/v1", token, res, logger: console });
 *   await using run = await watch("local", { id: "call_1", stepId: "step_1" }, "make test");
 *   const child = new Deno.Command("make", { args: ["test"], stdout: "piped", signal: run.signal }).spawn();
 *   await child.stdout.pipeTo(run.writable);
 *   const { success, code } = await child.status;
 *   await run.done(success ? "done" : "error", { exitCode: code });
 * }
 * ```
 */
export function createWatch(options: WatchOptions): Watch {
  const { baseUrl, token, org, agent } = options;
  const announce = options.announce ?? announceOnStep(options);
  const maxDurationMs = Number(options.timeoutMs) > 0 ? Number(options.timeoutMs) : DEFAULT_TIMEOUT_MS;
  const timeoutMs = maxDurationMs - Math.min(TIMER_MARGIN_MS, maxDurationMs / 10);
  const context: WatchContext = {
    breaker: new CircuitBreaker({ baseUrl: baseUrl ?? "", token: token ?? "", org }, timeoutMs),
    token: String(token ?? "").trim(),
    timeoutMs,
    secrets: toSecrets(options.secrets),
    masksOutput: options.mask !== false,
    logError: createErrorLogger(options.logger),
  };

  return async (sandbox, toolCall, title) => {
    if (!sandbox) return createNoopHandle(context);
    const deadline = performance.now() + timeoutMs;
    let run: RunHandle;
    try {
      const unsetOptions = Object.entries({ baseUrl, token }).flatMap(([name, value]) => value ? [] : name);
      if (unsetOptions.length > 0) throw new Error(`createWatch received no ${unsetOptions.join(" and no ")}`);
      run = await openSession(context, {
        agent: agent || "runwatch",
        title: truncateText(maskTitle(String(title ?? ""), context.secrets), MAX_TITLE_LENGTH),
        status: "running",
        host: sandbox,
      }, Math.max(maxDurationMs, CLOSE_TIMEOUT_MS));
    } catch (error) {
      context.logError("Cannot create a session, so the run is unwatched", error);
      return createNoopHandle(context);
    }
    const logAnnounceError = (cause: unknown) => context.logError(`Cannot announce run ${run.session}`, cause);
    const pendingAnnouncement = Promise.try(announce, { session: run.session, sandbox, toolCall: toolCall ?? {} });
    if (!await completesWithinTimeout(pendingAnnouncement.catch(logAnnounceError), deadline - performance.now())) {
      logAnnounceError(`timed out after ${maxDurationMs} ms`);
    }
    return run;
  };
}

/**
 * Creates a session and returns its handle, or throws after the circuit breaker's timeout. If the session is created
 * after that timeout but within `requestTimeoutMs`, it is closed in the background.
 */
async function openSession(
  context: WatchContext,
  request: RegisterRequest,
  requestTimeoutMs: number,
): Promise<RunHandle> {
  const { breaker } = context;
  const { baseUrl } = breaker.monitoredClient;
  const outageCause = breaker.getOutageCause();
  if (outageCause) throw new Error(`the registry is unavailable (${outageCause})`);
  const holder = crypto.randomUUID();
  const body: RegisterRequest = { ...request, id: crypto.randomUUID(), lease: { holder } };
  const pendingSession = breaker.monitoredClient.createSession(body, { timeoutMs: requestTimeoutMs })
    .then((session) => {
      if (typeof session?.id === "string" && session.id !== "") return session;
      throw new Error(`the response from ${baseUrl} has no session id`);
    });
  if (await breaker.completesWithinTimeout(pendingSession)) {
    return createRunHandle(context, await pendingSession, holder);
  }
  const error = "the session was created after the client's timeout, so the run was unwatched";
  const patch: PatchRequest = { status: "error", holder, error, run: { reason: "unwatched" } };
  pendingSession.then(
    (session) => closeSession(context, session, patch, createUploader(context, session)),
    () => {},
  );
  throw new Error(`${baseUrl} timed out`);
}

/** A title is usually a command, so the secrets that it passes as arguments are masked too. */
function maskTitle(title: string, secrets: Secrets): string {
  const commandSecrets = findSecrets({ argv: ["sh", "-c", title] });
  return maskString(title, Object.keys(commandSecrets).length > 0 ? { ...commandSecrets, ...secrets } : secrets);
}

/** Normalizes the `secrets` option. Empty and undefined values, such as unset environment variables, are skipped. */
function toSecrets(option: WatchOptions["secrets"]): Secrets {
  const secrets: Record<string, string> = {};
  // An untyped caller may pass a string, a Set or a Map. Ignoring one of those would leak its values.
  const collection = typeof option === "string" ? [option] : option instanceof Set ? [...option] : option ?? {};
  for (const [name, value] of collection instanceof Map ? collection : Object.entries(collection)) {
    if (value) secrets[Array.isArray(collection) ? `secret${Number(name) + 1}` : name] = String(value);
  }
  return secrets;
}
