import type { RunwatchError } from "../model/errors.ts";
import type { BackendName, BackendOptions, RunStatusName, TerminalSize } from "../model/run.ts";
import type { RunEvent } from "../model/run_event.ts";
import type { RunReport } from "../model/run_report.ts";
import type { AbortOptions } from "./control_context.ts";
import type { EventFilter } from "../model/run_event_tracker.ts";
import type { RunController } from "./run_controller.ts";
import type { SearchQuery } from "./search/line_pattern.ts";
import type { FoundLine, SearchLogOptions } from "./search/search_log.ts";

/** Options of {@linkcode RunClient.startRun}. */
export interface StartRunOptions extends AbortOptions {
  /** A program and its arguments. A single element is a script for `sh -c`. */
  argv: string[];
  name?: string;
  /** A label by which runs are selected together. */
  group?: string;
  /** Default: `pty`. */
  backend?: Exclude<BackendName, "api">;
  backendOptions?: BackendOptions;
  /** Default: the context's `workingDirectory`. On docker and ssh it is a path in the remote file system. */
  cwd?: string;
  /** Additional variables. Null takes the value from the context's `environment`, and is ignored if it is unset. */
  env?: Record<string, string | null>;
  /** Names of additional variables whose values are masked. */
  secrets?: readonly string[];
  /** Stores the exact output. The stored command is masked regardless. Default: false. */
  noMask?: boolean;
  /** Null selects pipes. Default: 80x24, or pipes on a backend that has no terminal. */
  terminal?: TerminalSize | null;
  /** Stops the run after this duration. Default: no limit. */
  timeoutMs?: number;
  /** Default: 1 GiB. */
  maxLogBytes?: number;
  /** A script that runs when the run waits for input or ends. An empty one disables the default, `RUNWATCH_NOTIFY`. */
  notify?: string;
  /** A regular expression. The run is waiting for input while its screen matches. */
  waitingOn?: string;
  /** The registry to forward the log to. Default: `RUNWATCH_URL`. */
  registryUrl?: string;
  /** An existing registry session to append to. An empty string disables forwarding. */
  targetSession?: string;
  /** Accepts input from the registry to which the log is forwarded. Default: false. */
  allowInput?: boolean;
}

/** Options of {@linkcode RunClient.listRuns}. */
export interface ListRunsOptions extends AbortOptions {
  liveOnly?: boolean;
  /** Selects the runs that are waiting for input. */
  waitingOnly?: boolean;
  status?: RunStatusName;
  /** Selects the caller's own runs with this group. */
  group?: string;
  /** Default: no limit. */
  limit?: number;
  /** If false, `logPath`, `logBytes` and `lastOutputAt` may be left empty, which saves I/O per run. Default: true. */
  includeLogStats?: boolean;
}

/** Runs, newest first. `total` also counts the matches beyond the limit. */
export interface RunListing<T = RunReport> {
  runs: T[];
  total: number;
}

/** Options of {@linkcode RunClient.pruneRuns}. */
export interface PruneRunsOptions extends AbortOptions {
  /** Minimum time since the run ended. */
  olderThanMs: number;
  /** Yield the matching runs without deleting them. */
  dryRun?: boolean;
}

/** A run that matched a prune. `error` is set if it could not be deleted. */
export interface PruneResult {
  id: string;
  error?: RunwatchError;
}

/** Options of {@linkcode RunClient.subscribeEvents}. */
export interface SubscribeEventsOptions extends AbortOptions, EventFilter {
  /** Attempts that started or ended before this time get no event for that. Default: now. */
  since?: number;
}

/** Options of `RunClient.searchLogs`. */
export interface SearchLogsOptions extends SearchQuery, SearchLogOptions {
  /** Ids, names or id prefixes. Without them and `group`, every run is searched. */
  references?: readonly string[];
  /** Also search the runs of this group. */
  group?: string;
}

/** Lines of one run. Its later lines may follow in further results. */
export interface SearchResult {
  report: RunReport;
  lines: FoundLine[];
}

/**
 * Operations on the runs of a state directory or of a registry. Disposal invalidates the client's controllers, so
 * abort or await their operations first.
 */
export interface RunClient extends Disposable {
  /** Starts a detached run, and resolves to its id once the command has started. */
  startRun(options: StartRunOptions): Promise<string>;
  /**
   * Resolves `reference`, which is an id, a name or an id prefix.
   *
   * @throws {RunwatchError} `not-found` if no run matches, `refused` if `reference` is ambiguous.
   */
  getRun(reference: string, options?: AbortOptions): Promise<RunController>;
  listRuns(options?: ListRunsOptions): Promise<RunListing>;
  /** Yields the matching lines of the plain text of the selected runs, run by run. */
  searchLogs(options: SearchLogsOptions): AsyncIterable<SearchResult>;
  /** Yields the events of the selected runs until `signal` aborts, beginning with the questions that are open. */
  subscribeEvents(options?: SubscribeEventsOptions): AsyncIterable<RunEvent>;
  /** Deletes the runs that ended at least `olderThanMs` ago, and yields one result for each. */
  pruneRuns(options: PruneRunsOptions): AsyncIterable<PruneResult>;
}
