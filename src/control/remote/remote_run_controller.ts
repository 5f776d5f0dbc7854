import { follow } from "../../client/follow.ts";
import type { RegistryClient, RegistryOptions } from "../../client/registry_client.ts";
import { RegistryError } from "../../client/registry_error.ts";
import { RunwatchError } from "../../model/errors.ts";
import { getOutputLayout, type OutputLayout } from "../../model/output_layout.ts";
import type { OutputChunk } from "../../text/output_chunk.ts";
import { isLive } from "../../model/run.ts";
import type { RunReport } from "../../model/run_report.ts";
import { DEFAULT_STOP_TIMEOUT_MS } from "../../supervisor/ipc/protocol.ts";
import type { AbortOptions } from "../control_context.ts";
import type {
  QuestionWaitOptions,
  ReadOutputOptions,
  RunController,
  RunSnapshot,
  SendInputOptions,
  StopRunOptions,
  WaitOptions,
  WaitResult,
} from "../run_controller.ts";
import { createUnsupportedError, type RunSession, toRunSession, toSessionReport } from "./registry_session.ts";
import type { TimeMarkPage } from "../../model/time_marks.ts";

/** The registry's own message for these statuses names the cause, and says whether the input may have been typed. */
function throwInputError(error: unknown): never {
  if (!(error instanceof RegistryError && error.reason && [400, 403, 409, 504].includes(error.status!))) throw error;
  const { reason } = error, message = reason.endsWith(".") ? reason : `Cannot send input: ${reason}.`;
  throw new RunwatchError(error.status === 400 ? "usage" : "refused", message, { cause: error });
}

/**
 * A run in a registry. `resumeRun` is refused because the protocol has no route for it, and
 * `removeRun` because the protocol's `DELETE` also stops the run and deletes its descendants.
 */
export class RemoteRunController implements RunController {
  readonly report: RunReport;
  readonly message?: string;
  readonly logStart: number;
  readonly #registry: RegistryOptions;
  readonly #client: RegistryClient;
  readonly #session: RunSession;
  /** The questions whose `since` is at or before this time precede the last input. The registry may still show one. */
  #answeredSince = "";

  constructor(registry: RegistryOptions, client: RegistryClient, session: RunSession) {
    this.#registry = registry;
    this.#client = client;
    this.#session = session;
    this.report = toSessionReport(session);
    this.message = session.error;
    this.logStart = session.run.logStart;
  }

  get layout(): OutputLayout {
    return getOutputLayout(this.#session.run);
  }

  async reloadRun({ signal }: AbortOptions = {}): Promise<RemoteRunController> {
    const session = await this.#client.getSession(this.#session.id, { signal });
    return new RemoteRunController(this.#registry, this.#client, toRunSession(session, this.#client.baseUrl));
  }

  async *readOutput(
    { from = 0, to = Infinity, follow: isFollowing, signal }: ReadOutputOptions = {},
  ): AsyncGenerator<OutputChunk> {
    const { id } = this.#session;
    const endOffset = isFollowing ? Infinity : Math.min(to, this.report.logBytes);
    signal?.throwIfAborted();
    if (from >= endOffset) return;
    let offset = from;
    for await (const update of follow({ ...this.#registry, session: id, from, signal })) {
      // The feed also carries the run's descendants.
      if (update.session !== id) continue;
      if (update.type === "status" && !isLive(update.status) && offset >= update.run.logBytes!) return;
      if (update.type !== "output" && update.type !== "gap") continue;
      const chunkStart = update.offset ?? offset;
      const chunkEnd = Math.min(
        endOffset,
        chunkStart + (update.type === "gap" ? update.size ?? 0 : update.bytes.length),
      );
      if (chunkEnd <= offset) continue;
      yield update.type === "gap"
        ? { gap: chunkEnd - offset }
        : update.bytes.subarray(Math.max(0, offset - chunkStart), chunkEnd - chunkStart);
      if ((offset = chunkEnd) >= endOffset) return;
    }
    // On abort, `follow` returns without an error.
    signal?.throwIfAborted();
  }

  readTimeMarks(offset: number, { signal }: AbortOptions = {}): Promise<TimeMarkPage> {
    return this.#client.getTimeMarks(this.#session.id, offset, { signal });
  }

  async readScreen({ signal }: AbortOptions = {}): Promise<string> {
    return (await this.#client.text.getScreen(this.#session.id, { signal })).text;
  }

  async sendInput({ text, keys, appendEnter, questionSince, signal }: SendInputOptions): Promise<number> {
    const since = questionSince === undefined ? undefined : new Date(questionSince).toISOString();
    const body = { text, keys, appendEnter, questionSince: since };
    const { offset, activitySince = "" } = await this.#client.sendInput(this.#session.id, body, { signal })
      .catch(throwInputError);
    this.#answeredSince = activitySince;
    return offset;
  }

  async waitForExit({ signal }: AbortOptions = {}): Promise<RunSnapshot> {
    const { id } = this.#session;
    if (!isLive(this.report.status)) return { report: this.report, message: this.message };
    for await (const update of follow({ ...this.#registry, session: id, after: "now", signal })) {
      if (update.type === "status" && update.session === id && !isLive(update.status)) break;
    }
    signal?.throwIfAborted();
    const session = await this.#client.getSession(id, { signal });
    return { report: toSessionReport(toRunSession(session, this.#client.baseUrl)), message: session.error };
  }

  async waitForQuestion({ knownQuestionSince, signal }: QuestionWaitOptions = {}): Promise<boolean> {
    const { id } = this.#session;
    for await (const update of follow({ ...this.#registry, session: id, after: "now", signal })) {
      if (update.type !== "status" || update.session !== id) continue;
      if (!isLive(update.status)) return false;
      const { activity } = update.run;
      if (activity?.since === knownQuestionSince) continue;
      if (activity?.state === "waiting" && activity.since > this.#answeredSince) return true;
    }
    signal?.throwIfAborted();
    return false;
  }

  async waitUntil(options?: WaitOptions): Promise<WaitResult> {
    return (await import("../wait_until.ts")).waitUntil(this, options);
  }

  async stopRun({ timeoutMs = DEFAULT_STOP_TIMEOUT_MS, signal }: StopRunOptions = {}): Promise<RunReport> {
    if (!isLive(this.report.status)) return this.report;
    await this.#client.stopSession(this.#session.id, timeoutMs, { signal });
    return (await import("../wait_for_owner_stop.ts")).waitForOwnerStop(this, { timeoutMs, signal });
  }

  resumeRun(): Promise<void> {
    return Promise.reject(createUnsupportedError("resume a run", this.#client.baseUrl));
  }

  removeRun(): Promise<void> {
    return Promise.reject(createUnsupportedError("delete a run", this.#client.baseUrl));
  }
}
