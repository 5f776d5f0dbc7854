import type { LocalRunController } from "../control/local/local_run_controller.ts";
import type { WaitResult } from "../control/run_controller.ts";
import { readText, type TextResult } from "../control/text/read_text.ts";
import { isWaiting, type RunReport } from "../model/run_report.ts";
import { toBytes } from "../text/bytes.ts";
import { TruncatingBuffer } from "../text/truncating_buffer.ts";
import { formatRunResult } from "./format_results.ts";

/** The result of a tool, before it is put in the protocol's form. */
export interface ToolOutput {
  text: string;
  structuredContent: object;
}

/** Options of {@linkcode RunReader.readRun}. */
export interface ReadRunOptions {
  maxBytes: number;
  /** Default: where this client's last read of the run ended. */
  after?: number;
  /** Where the read starts if this client has not read the run. Default: the start of the attempt. */
  defaultAfter?: number;
  /** Default: true for a full-screen program, unless `after` is set. */
  screen?: boolean;
  /** Default: `exit` or `input` if that holds, else null. */
  condition?: WaitResult["condition"];
  note?: string;
  /** The result is that of `wait_for_run`, which does not return for the same question or end again. */
  isWaitResult?: boolean;
  signal: AbortSignal;
}

/** What a client has received of one run. */
export interface RunCursor {
  /** The log offset up to which it has read. */
  offset?: number;
  /** The `activity.since` of the question in its last result of `wait_for_run`. */
  questionSince?: string;
  /** The run's `endedAt` in that result. */
  endedAt?: string | null;
}

/** The number of runs whose read offset is cached. An evicted run is read from its start. */
const MAX_CURSORS = 2000;

/** Reads runs for one client, and tracks its read offset in each. */
export class RunReader {
  readonly #cursors = new Map<string, RunCursor>();

  /** Returns what the client has received of run `id`. */
  getCursor(id: string): RunCursor | undefined {
    return this.#cursors.get(id);
  }

  /** Returns whether the client has received the end of the attempt in `report` from `wait_for_run`. */
  hasReportedEnd({ id, endedAt }: RunReport): boolean {
    return endedAt !== null && this.getCursor(id)?.endedAt === endedAt;
  }

  /** Returns the current state of `staleRun` with its unread output. */
  async readRun(staleRun: LocalRunController, options: ReadRunOptions): Promise<ToolOutput> {
    const { maxBytes, signal } = options, run = await staleRun.reloadRun({ signal }), { report } = run;
    const isScreen = options.screen ?? (options.after === undefined && !report.endedAt && await run.isFullScreen());
    const text = isScreen ? await readScreen(run, maxBytes) : await readText(run, {
      after: options.after ?? this.getCursor(report.id)?.offset ?? options.defaultAfter ?? run.logStart,
      maxBytes,
      signal,
    });
    // The client discards the result of a cancelled call, so that output stays unread.
    signal.throwIfAborted();
    this.#setCursor(report.id, {
      ...this.getCursor(report.id),
      ...!options.screen && { offset: text.nextOffset },
      ...options.isWaitResult &&
        { endedAt: report.endedAt, questionSince: isWaiting(report) ? report.activity!.since : undefined },
    });
    const result = {
      ...text,
      condition: options.condition ?? (report.endedAt ? "exit" : isWaiting(report) ? "input" : null),
    };
    const notes = [isScreen && "this is its screen", run.message, options.note].filter((note) =>
      typeof note === "string"
    );
    return { text: formatRunResult(report, result, notes), structuredContent: result };
  }

  #setCursor(id: string, cursor: RunCursor): void {
    this.#cursors.delete(id);
    if (this.#cursors.set(id, cursor).size > MAX_CURSORS) this.#cursors.delete(this.#cursors.keys().next().value!);
  }
}

async function readScreen(run: LocalRunController, maxBytes: number): Promise<TextResult> {
  const { id, logBytes, status, exitCode, activity } = run.report, buffer = new TruncatingBuffer(maxBytes);
  buffer.append(toBytes(await run.readScreen()));
  const { text: output, omittedBytes } = buffer.toResult();
  return { id, output, nextOffset: logBytes, omittedBytes, status, exitCode, activity };
}
