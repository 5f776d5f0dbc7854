/**
 * The engine's own copy of a container's output, from which an adopting supervisor reads what no supervisor received.
 *
 * @module
 */
import { killSubprocess } from "../../os/subprocess.ts";
import type { OutputStreamName } from "../../supervisor/job.ts";
import { LINE_FEED } from "../../text/bytes.ts";
import type { ContainerEngine, ContainerInfo, EngineVersion } from "./container_engine.ts";
import { hasFinalLineFeed } from "./final_line_feed.ts";
import { LOG_ENTRY_ARGS, LogEntryParser } from "./log_entry_parser.ts";
import { SyncMarkerParser } from "./sync_marker.ts";

/** Rotation discards one of this many files. */
const LOG_FILE_COUNT = 8;

/** An upper bound of the bytes that a log driver adds to a line: about 27 for `local`, and 70 for `json-file`. */
const LOCAL_LINE_OVERHEAD_BYTES = 30, JSON_LINE_OVERHEAD_BYTES = 80;

/** The log may exceed `--max-log` by 4 times that size for the overhead of short lines, up to this many bytes. */
const MAX_OVERHEAD_BYTES = 256 << 20;

/** A file must hold several of the engine's 16 KiB entries. */
const MIN_FILE_BYTES = 64 << 10;

/** The `max-size` of a container that version 0.1.0 created. */
export const UNLIMITED_LOG_SIZE = "1000g";

/** Returns the `create` arguments for a log that has exact bytes and a size limit, regardless of engine defaults. */
export function buildLogDriverArgs({ isPodman }: EngineVersion, maxLogBytes: number): string[] {
  const totalBytes = maxLogBytes + Math.min(4 * maxLogBytes, MAX_OVERHEAD_BYTES);
  const fileBytes = Math.max(Math.floor(totalBytes / LOG_FILE_COUNT), MIN_FILE_BYTES);
  const [driver, ...options] = isPodman
    ? ["k8s-file", `max-size=${fileBytes * LOG_FILE_COUNT}`]
    : ["local", `max-size=${fileBytes}`, `max-file=${LOG_FILE_COUNT}`, "compress=false", "mode=blocking"];
  return ["--log-driver", driver, ...options.flatMap((option) => ["--log-opt", option])];
}

/** Receives output, or the nonce of a sync marker. A returned promise signals back-pressure. */
export type LogConsumer = (part: Uint8Array | string, stream: OutputStreamName) => Promise<void> | undefined | void;

/** Reads the log of one attempt. */
export class EngineLog {
  constructor(
    readonly engine: ContainerEngine,
    readonly version: EngineVersion,
    readonly container: ContainerInfo,
    readonly attempt: { runId: string; logSince: string | null },
  ) {}

  /** Whether the log has the output's exact bytes. Docker's `json-file` replaces invalid UTF-8 with U+FFFD. */
  get isExact(): boolean {
    const { Type, Config } = this.container.HostConfig.LogConfig;
    // The replay checkpoint of a 0.1.0 supervisor allows for the replacement.
    return this.version.isPodman || Type === "local" || Config?.["max-size"] === UNLIMITED_LOG_SIZE;
  }

  /** Returns whether output of this size is enough for rotation to have discarded what preceded it. */
  mayBeRotated({ byteCount, lineCount }: { byteCount: number; lineCount: number }): boolean {
    const { Type, Config } = this.container.HostConfig.LogConfig;
    const [, count, unit] = /^([\d.]+)\s*([kmg]?)/i.exec(Config?.["max-size"] ?? "") ?? [];
    if (this.version.isPodman || !count) return false;
    const fileBytes = Number(count) * 1000 ** " kmg".indexOf(unit.toLowerCase());
    const overheadBytes = lineCount * (Type === "local" ? LOCAL_LINE_OVERHEAD_BYTES : JSON_LINE_OVERHEAD_BYTES);
    const rotatedFileCount = Math.max(1, Number(Config!["max-file"] ?? 1) - 1);
    // The factor covers the metadata in the entries of a long line.
    return byteCount * 1.01 + overheadBytes >= fileBytes * rotatedFileCount;
  }

  /**
   * Passes the log to `consume`, and returns whether the client succeeded. `follow` reads until the container stops,
   * and may omit its last output. `onUnknownLineEnd` is called for a stream whose last line may have had a line feed.
   */
  async readEntries(
    consume: LogConsumer,
    { follow, onUnknownLineEnd }: { follow?: boolean; onUnknownLineEnd?(stream: OutputStreamName): void } = {},
  ): Promise<boolean> {
    const { container: { Id, Config, HostConfig }, attempt: { runId, logSince }, version } = this;
    const hasEntries = HostConfig.LogConfig.Type === "local";
    const child = this.engine.spawnCommand([
      ...["logs", ...hasEntries ? LOG_ENTRY_ARGS : [], ...follow ? ["--follow"] : []],
      ...[...logSince ? ["--since", logSince] : [], Id],
    ]);
    using _clientGuard = { [Symbol.dispose]: () => killSubprocess(child) };
    // podman's `logs --follow` ends at an event, which `events_logger = "none"` never delivers.
    const exitWaiter = follow && version.isPodman ? this.engine.spawnCommand(["wait", Id]) : undefined;
    using _waiterGuard = { [Symbol.dispose]: () => exitWaiter && killSubprocess(exitWaiter) };
    exitWaiter?.output().then(() => killSubprocess(child));
    const readStream = async (stream: OutputStreamName): Promise<void> => {
      const entryParser = hasEntries ? new LogEntryParser() : undefined, markerParser = new SyncMarkerParser(runId);
      const consumeOutput = async (bytes: Uint8Array): Promise<void> => {
        for (const part of markerParser.push(bytes)) await consume(part, stream);
      };
      for await (const bytes of this.engine.readClientStream(child, stream)) {
        // A container with a terminal has only stdout, so stderr is the client's own.
        if (stream === "stdout" || !Config.Tty) await consumeOutput(entryParser?.push(bytes) ?? bytes);
      }
      // The last bytes of a client that failed are an incomplete entry, or its error message.
      if (!(await child.status).success) return;
      const lastEntry = entryParser?.flush();
      if (lastEntry) await consumeOutput(lastEntry.bytes);
      if (lastEntry?.endsLongLine && version.isBeforeDocker23) {
        // The line feed is certain only if it completes a marker.
        const parts = markerParser.push(Uint8Array.of(LINE_FEED)), lastPart = parts.pop() as Uint8Array;
        for (const part of [...parts, lastPart.subarray(0, -1)]) await consume(part, stream);
        if (lastPart.length > 0 && onUnknownLineEnd) {
          const { engine, container } = this;
          const hasLineFeed = container.State.Running ? undefined : await hasFinalLineFeed(engine, container, stream);
          if (hasLineFeed) await consume(Uint8Array.of(LINE_FEED), stream);
          if (hasLineFeed === undefined) onUnknownLineEnd(stream);
        }
      }
      await consume(markerParser.flush(), stream);
    };
    await Promise.all([readStream("stdout"), readStream("stderr")]);
    return (await child.status).success;
  }
}
