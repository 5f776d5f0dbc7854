import { createStopHandler } from "../../os/stop_escalation.ts";
import { sleep } from "../../os/timers.ts";
import { getAttemptAgeMs } from "../../supervisor/attempt_age.ts";
import type { ExitResult, Job, JobContext } from "../../supervisor/job.ts";
import { toText } from "../../text/bytes.ts";
import type { BackendJobContext } from "../backend.ts";
import { serializeSignals } from "../serialize_signals.ts";
import { BACKEND_TIMEOUT_MS } from "../timeouts.ts";
import { type AttachedClient, ClientTerminal, spawnPipedClient } from "./attached_client.ts";
import { findWrapperIndex } from "./command_wrapper.ts";
import type { ContainerEngine, ContainerInfo } from "./container_engine.ts";
import { ContainerOutput } from "./container_output.ts";
import { queryEngineVersion } from "./engine_version.ts";
import { EngineLog } from "./engine_log.ts";
import { AttachedStream } from "./attached_stream.ts";
import { KILLED_FILTER_NOTICE, sampleProcesses } from "./filter_sampler.ts";
import { hasWatchdogExpired } from "./timeout_watchdog.ts";

/** Bounds of the backoff between inspections while the output stream is disconnected. */
const MIN_BACKOFF_MS = 50, MAX_BACKOFF_MS = 5000;

/** The number of failed reads after which a stopped container's log counts as unreadable, as with the driver `none`. */
const MAX_FAILED_READS = 5;

const INITIAL_OUTPUT_BYTES = 1024;

function createLostResult(message: string): ExitResult {
  return { exitCode: null, signal: null, reason: "container", message };
}

/** Records a container's output until it exits: from an attached client, and from the engine's log where it has none. */
export class ContainerMonitor {
  /** At least the first `INITIAL_OUTPUT_BYTES` of output, which contain any error from the init process. */
  initialOutput = "";
  readonly #output: ContainerOutput;
  readonly #terminal?: ClientTerminal;

  constructor(
    readonly engine: ContainerEngine,
    readonly context: BackendJobContext<"docker">,
    readonly containerId: string,
    readonly logSince: string | null,
  ) {
    this.#output = new ContainerOutput(context);
    if (context.commandSpec.terminal) this.#terminal = new ClientTerminal(engine, context.commandSpec.terminal);
  }

  /** Spawns the client that starts the container, and records its output. */
  startContainer(): AttachedClient {
    const { engine, containerId, context: { foreground } } = this;
    const args = ["start", "--attach", ...this.#terminal || foreground ? ["--interactive"] : []];
    const recordOutput: JobContext["recordOutput"] = (bytes, stream) => {
      if (this.initialOutput.length < INITIAL_OUTPUT_BYTES) {
        this.initialOutput += toText(bytes.subarray(0, INITIAL_OUTPUT_BYTES));
      }
      return this.#output.appendOutput(bytes, stream);
    };
    return this.#terminal?.spawnClient(args, containerId, recordOutput) ??
      spawnPipedClient(engine, [...args, containerId], recordOutput, foreground?.sharesStdin ? "inherit" : "null");
  }

  /** Creates the job. `client` is the result of `startContainer`, and is undefined for an adopted container. */
  createJob(container: ContainerInfo | undefined, client?: AttachedClient | "never started"): Job {
    const { engine, containerId, context } = this;
    const sampling = new AbortController();
    if (container && findWrapperIndex(container) < 0) sampleProcesses(engine, context, container, sampling.signal);
    const ended =
      (client === "never started"
        ? Promise.resolve(createLostResult("its supervisor died before the container started"))
        : this.#waitForExit(client).catch((error) => createLostResult(error.message)))
        .finally(() => {
          sampling.abort();
          this.#output.anchorTracker[Symbol.dispose]();
        });
    const { writeInput, closeInput, resize } = this.#terminal ?? {};
    return {
      process: null,
      ended,
      writeInput,
      closeInput,
      resize,
      needsQueryReplies: this.#terminal !== undefined,
      stop: createStopHandler(engine.createSignalTarget(containerId), ended),
      sendSignal: serializeSignals((signal) => engine.forwardSignal(containerId, signal)),
      release: async ({ status }) => {
        await this.#output.anchorTracker.removeFile();
        const { removeContainer = "done" } = context.commandSpec.options;
        if (removeContainer === "never" || (removeContainer === "done" && status !== "done")) return;
        await engine.removeResources({ ...context.getBackendState(), containerId });
        context.saveBackendState({ containerId: null, snapshotImageIds: [] });
      },
    };
  }

  async #waitForExit(client: AttachedClient | undefined): Promise<ExitResult> {
    // A client that has received all output exits with the container's exit code.
    let clientExitCode = (await client?.closed)?.exitCode, failedReadCount = 0;
    for (let backoffMs = MIN_BACKOFF_MS;; backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
      const { state, container } = await this.engine.inspectContainer(this.containerId);
      if (state === "missing") return createLostResult("its container was removed before its exit code was read");
      if (state === "running") clientExitCode = await this.#reattachClient(container!).catch(() => undefined);
      if (state === "stopped") {
        if (clientExitCode === container!.State.ExitCode) return this.#finishAttempt(container!, true);
        const isRead = await this.#openLog(container!).then((log) => this.#output.replayLog(log)).catch(() => false);
        if (!isRead && ++failedReadCount === MAX_FAILED_READS) this.#output.recordMissingOutput();
        if (isRead || failedReadCount === MAX_FAILED_READS) return this.#finishAttempt(container!, false);
      }
      await sleep(backoffMs);
    }
  }

  async #openLog(container: ContainerInfo): Promise<EngineLog> {
    const version = this.engine.version ??= await queryEngineVersion(this.engine, BACKEND_TIMEOUT_MS);
    return new EngineLog(this.engine, version, container, { runId: this.context.run.id, logSince: this.logSince });
  }

  /**
   * Records the log up to a sync marker, and then an attached client's output. If no marker can be written, it follows
   * the log instead. Returns the client's exit code if the client's output was recorded.
   */
  async #reattachClient(container: ContainerInfo): Promise<number | undefined> {
    const { engine, containerId } = this, log = await this.#openLog(container);
    const stream = new AttachedStream(this.context.run.id), args = ["attach", "--sig-proxy=false"];
    const client = this.#terminal?.spawnClient(args, containerId, stream.writeOutput) ??
      spawnPipedClient(engine, [...args, "--no-stdin", containerId], stream.writeOutput);
    await using cleanup = new AsyncDisposableStack();
    cleanup.defer(async () => {
      client.kill();
      await client.closed;
    });
    // podman logs partial lines immediately, and its `attach` appends a line feed to the output.
    const nonce = log.version.isPodman ? undefined : await stream.writeSyncMarkers(engine, container, client);
    if (nonce) {
      const marker = { nonce, mayBeDiscarded: () => log.mayBeRotated(stream.queuedSize) };
      if (!await this.#output.replayLog(log, marker).catch(() => false)) this.#output.recordMissingOutput();
      stream.startForwarding(this.#output.appendOutput);
      return (await client.closed).exitCode;
    }
    // The client now only forwards input and resizes.
    stream.startForwarding(() => undefined);
    if (!this.#terminal) client.kill();
    const logStart = await this.#output.replayLog(log);
    if (logStart) await this.#output.followLog(log, logStart);
    return undefined;
  }

  #finishAttempt(container: ContainerInfo, wasAttached: boolean): ExitResult {
    const { context } = this, result = this.#toExitResult(container, wasAttached);
    if (context.getBackendState().mayHaveFilter) context.recorder.recordNotice(KILLED_FILTER_NOTICE);
    return hasWatchdogExpired(context) ? { ...result, reason: "timeout" } : result;
  }

  /** Unless a client `wasAttached` at the exit, the end time and any timeout are derived from the engine's times. */
  #toExitResult({ State }: ContainerInfo, wasAttached: boolean): ExitResult {
    const { ExitCode: exitCode, OOMKilled, StartedAt, FinishedAt } = State, isOom = OOMKilled && exitCode !== 0;
    const result = { exitCode, signal: isOom && exitCode === 137 ? "SIGKILL" : null, reason: isOom ? "oom" : "exit" };
    if (wasAttached) return result;
    // The engine's times include any step of its clock.
    const durationMs = Math.min(Date.parse(FinishedAt) - Date.parse(StartedAt), getAttemptAgeMs(this.context.run));
    const hasTimedOut = durationMs > (this.context.commandSpec.timeoutMs ?? Infinity);
    // The engine may be on a machine with another clock.
    const endedAt = Math.min(Math.max(Date.parse(FinishedAt), this.context.run.startedAt), Date.now());
    return { ...result, endedAt, reason: hasTimedOut ? "timeout" : result.reason };
  }
}
