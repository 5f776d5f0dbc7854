import { createSessionAdapter } from "../client/create_session_adapter.ts";
import { truncateText } from "../client/event_drafts.ts";
import { listenForStop } from "../client/listen_for_stop.ts";
import type { PatchRequest, Session } from "../model/wire.ts";
import { sleep } from "../os/timers.ts";
import { maskString } from "../text/masking/masker.ts";
import type { Secrets } from "../text/masking/secrets.ts";
import type { CircuitBreaker } from "./circuit_breaker.ts";
import { CLOSE_TIMEOUT_MS, closeSession } from "./close_session.ts";
import type { ErrorLogger } from "./logger.ts";
import { OutputSource } from "./output_source.ts";
import { MAX_CHUNK_LENGTH, OutputUploader } from "./output_uploader.ts";
import { type FinalStatus, normalizeResult, type RunResult } from "./run_result.ts";

/** One watched tool call. No member throws or rejects. The methods can be called unbound. */
export interface RunHandle {
  /** The session id, or `""` if the run is unwatched. */
  readonly session: string;
  /** Aborts when a viewer presses Stop. Pass it to the function that runs the command. */
  readonly signal: AbortSignal;
  /**
   * A stream to pipe output into, which applies the back-pressure of {@linkcode drain}. Each access creates a new
   * stream that is masked independently, so stdout and stderr can both be piped. Closing it does not end the run.
   */
  readonly writable: WritableStream<string | Uint8Array>;
  /** Queues `chunk` as output and returns immediately. A fast writer should also await {@linkcode drain}. */
  write(chunk: string | Uint8Array): void;
  /**
   * Resolves once at most 4 MiB of output is queued. If the registry accepts less than 1 MiB/s, it resolves within
   * `timeoutMs`, and then immediately until the registry recovers.
   */
  drain(): Promise<void>;
  /** Queues a lifecycle event, such as `step("install", "12 packages")`. */
  step(name: string, message?: string): void;
  /**
   * Flushes the output and closes the session. It waits for at most `timeoutMs`, and retries in the background for up
   * to 24 hours, of which 10 seconds keep the process alive. After Stop, `"error"` is recorded as `"stopped"`.
   */
  done(status: FinalStatus, result?: RunResult): Promise<void>;
  /** For `await using`: calls `done("error")` unless `done` has already been called. */
  [Symbol.asyncDispose](): Promise<void>;
}

/** The state shared by the runs of one `createWatch` call. */
export interface WatchContext {
  breaker: CircuitBreaker;
  /** The registry token, or `""`. */
  token: string;
  secrets: Secrets;
  masksOutput: boolean;
  timeoutMs: number;
  logError: ErrorLogger;
}

/** The registry's limit on `PatchRequest.error`, in UTF-16 code units. */
const MAX_ERROR_LENGTH = 2000;

/** What `runCommand` needs from a handle beyond its public members. */
interface HandleInternals {
  context: WatchContext;
  /** Opens an output stream that masks `secrets`. Its `write` returns a promise if the caller should wait for drain. */
  openWriter(secrets: Secrets | null): { write(chunk: Uint8Array): Promise<void> | undefined };
}

/** Keyed by `signal`, which a copy of a handle shares. */
const handleInternals = new WeakMap<AbortSignal, HandleInternals>();

/** @throws {TypeError} If `run` is not a handle from `watch`. */
export function getHandleInternals(run: RunHandle): HandleInternals {
  const internals = handleInternals.get(run?.signal);
  if (!internals) throw new TypeError("Cannot use the run: it must be the awaited result of watch()");
  return internals;
}

/** Creates the handle of an unwatched run, whose members have no effect. */
export function createNoopHandle(context: WatchContext): RunHandle {
  const handle: RunHandle = {
    session: "",
    signal: new AbortController().signal,
    get writable() {
      return new WritableStream();
    },
    write() {},
    async drain() {},
    step() {},
    async done() {},
    async [Symbol.asyncDispose]() {},
  };
  handleInternals.set(handle.signal, { context, openWriter: () => ({ write: () => undefined }) });
  return handle;
}

/** Creates the uploader of `session`. */
export function createUploader({ breaker, timeoutMs, logError }: WatchContext, session: Session): OutputUploader {
  return new OutputUploader(createSessionAdapter(breaker.monitoredClient, session), timeoutMs, logError);
}

/** Creates the handle of `session`, whose lease belongs to `holder`. It polls for Stop until `done` is called. */
export function createRunHandle(context: WatchContext, session: Session, holder: string): RunHandle {
  const { breaker, secrets, logError } = context;
  const outputSecrets = context.masksOutput ? secrets : null;
  const uploader = createUploader(context, session);
  const stopController = new AbortController(), pollController = new AbortController();
  let defaultSource: OutputSource | undefined, pendingClose: Promise<void> | undefined;

  listenForStop(breaker.unmonitoredClient, session, {
    holder,
    signal: pollController.signal,
    onStop: () => stopController.abort(new DOMException("A watcher stopped the run.", "AbortError")),
  }).catch((error) => logError(`Cannot receive stop commands for run ${session.id}`, error));

  function finishRun(reportedStatus: FinalStatus, result?: RunResult): Promise<void> {
    pollController.abort(null);
    const { status, exitCode, exitMessage, reason, error } = normalizeResult(reportedStatus, result);
    if (!status) logError(`Cannot record the result of run ${session.id}`, "done() was called without a status");
    const patch: PatchRequest = {
      status: status === "error" && stopController.signal.aborted ? "stopped" : status,
      holder,
      error: status && error && truncateText(maskString(error, secrets), MAX_ERROR_LENGTH),
      run: { exitCode, reason },
    };
    uploader.endInput(exitMessage);
    const closeRun = (): Promise<void> => closeSession(context, session, patch, uploader);
    pendingClose = pendingClose?.then(closeRun) ?? closeRun();
    // The background retries delay neither the caller nor the exit of the process, whatever `timeoutMs` is.
    const foreground = new AbortController();
    pendingClose.then(() => foreground.abort(null));
    return breaker.waitWhileAvailable(sleep(CLOSE_TIMEOUT_MS, foreground.signal, { unref: true }));
  }

  /** Logs an error from `callback` instead of throwing it, because untyped callers can pass any argument. */
  function catchAndLog<T>(callback: () => T): T | undefined {
    try {
      return callback();
    } catch (error) {
      logError("Cannot queue output", error);
    }
  }

  const handle: RunHandle = {
    session: session.id,
    signal: stopController.signal,
    get writable() {
      const source = new OutputSource(outputSecrets);
      return new WritableStream({
        async write(value) {
          for (const chunk of catchAndLog(() => toChunks(value)) ?? []) {
            uploader.write(source, chunk);
            if (uploader.needsDrain) await uploader.waitForDrain();
          }
        },
        close: () => uploader.write(source),
      });
    },
    write(value) {
      defaultSource ??= new OutputSource(outputSecrets);
      for (const chunk of catchAndLog(() => toChunks(value)) ?? []) uploader.write(defaultSource, chunk);
    },
    drain: () => uploader.waitForDrain(),
    step(name, message) {
      catchAndLog(() =>
        uploader.addStep(maskString(String(name), secrets), maskString(String(message ?? ""), secrets))
      );
    },
    done: finishRun,
    [Symbol.asyncDispose]: () => pendingClose ? Promise.resolve() : finishRun("error"),
  };
  handleInternals.set(handle.signal, {
    context,
    openWriter(secrets) {
      const source = new OutputSource(secrets);
      return {
        write(bytes) {
          for (const chunk of toChunks(bytes)) uploader.write(source, chunk);
          return uploader.needsDrain ? uploader.waitForDrain() : undefined;
        },
      };
    },
  });
  return handle;
}

/** Converts `value` to strings or byte arrays of at most `MAX_CHUNK_LENGTH`. */
function toChunks(value: unknown): (string | Uint8Array)[] {
  const data = ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : value instanceof ArrayBuffer
    ? new Uint8Array(value)
    : String(value ?? "");
  if (data.length <= MAX_CHUNK_LENGTH) return [data];
  return Array.from({ length: Math.ceil(data.length / MAX_CHUNK_LENGTH) }, (_, index) => {
    const start = index * MAX_CHUNK_LENGTH, end = start + MAX_CHUNK_LENGTH;
    return typeof data === "string" ? data.slice(start, end) : data.subarray(start, end);
  });
}
