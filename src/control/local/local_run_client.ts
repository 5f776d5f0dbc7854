import { getMissingSecrets, getOutcome, OWNER_ORG, type Run } from "../../model/run.ts";
import { isWaiting, type RunReport, toActivityReport, toRunReport } from "../../model/run_report.ts";
import type { RunEvent } from "../../model/run_event.ts";
import type { LaunchOptions } from "./start_attempt.ts";
import { RunTable } from "../../store/state/run_table.ts";
import type { AbortOptions, ControlContext } from "../control_context.ts";
import { findRun, resolveRun } from "../resolve_run.ts";
import type {
  ListRunsOptions,
  PruneResult,
  PruneRunsOptions,
  RunClient,
  RunListing,
  SearchLogsOptions,
  SearchResult,
  StartRunOptions,
  SubscribeEventsOptions,
} from "../run_client.ts";
import { adoptIfOrphaned, LocalRunController } from "./local_run_controller.ts";

/** The result of reconciling a run that was stored as live. With `unknown`, it still has no supervisor. */
export interface ReconcileResult {
  run: Run;
  report: RunReport;
  action: "running" | "reattached" | "reconciled" | "unknown";
}

/** The runs of a state directory. Reading an orphaned run starts a new supervisor for it, so its status is accurate. */
export class LocalRunClient implements RunClient {
  readonly #context: ControlContext;
  #runTable: RunTable | undefined;
  readonly #ownsRunTable: boolean;
  #isDisposed = false;

  /** Opens the database on first use, unless the caller passes its own `runTable`, which disposal leaves open. */
  constructor(context: ControlContext, runTable?: RunTable) {
    this.#context = context;
    this.#runTable = runTable;
    this.#ownsRunTable = runTable === undefined;
  }

  get #runs(): RunTable {
    if (this.#isDisposed) throw new TypeError("Cannot use a LocalRunClient after it is disposed of");
    return this.#runTable ??= RunTable.open(this.#context.stateDirectory);
  }

  async startRun(options: StartRunOptions, launchOptions?: LaunchOptions): Promise<string> {
    const request = await (await import("./launch_request.ts")).createLaunchRequest(options, this.#context);
    await (await import("./start_attempt.ts")).startDetachedAttempt(request, this.#context, {
      signal: options.signal,
      ...launchOptions,
    });
    return request.id;
  }

  async getRun(reference: string, options?: AbortOptions): Promise<LocalRunController> {
    const run = await this.#adoptRun(await resolveRun(this.#runs, reference), options);
    return this.createController(await this.#recoverOutput(run));
  }

  /** Like {@linkcode getRun}, but an id prefix does not match, and no match resolves to undefined. */
  async findExactRun(idOrName: string, options?: AbortOptions): Promise<LocalRunController | undefined> {
    const run = await findRun(this.#runs, idOrName, { allowIdPrefix: false });
    return run && this.createController(await this.#adoptRun(run, options));
  }

  /** Returns the controller of the run with exactly this `id`, or undefined. */
  async findRunById(id: string, options?: AbortOptions): Promise<LocalRunController | undefined> {
    const run = this.#runs.get(id);
    return run && this.createController(await this.#adoptRun(run, options));
  }

  /** Returns the controller for a record that the caller has already read. */
  createController(run: Run): LocalRunController {
    return new LocalRunController(this.#runs, run, this.#context);
  }

  /** Returns the directory that holds the log, lock and sockets of run `id`. */
  getRunDirectory(id: string): string {
    return this.#runs.getRunDirectory(id);
  }

  async listRuns(options: ListRunsOptions = {}): Promise<RunListing> {
    const { includeLogStats = true } = options;
    const { runs, total } = await this.listRunRecords(options);
    return {
      runs: runs.map((run) => includeLogStats ? this.createController(run).report : toRunReport(run)),
      total,
    };
  }

  /** Like {@linkcode listRuns}, but returns the stored records. */
  async listRunRecords(options: ListRunsOptions = {}): Promise<RunListing<Run>> {
    const { liveOnly, waitingOnly, status, group, limit = Infinity, signal } = options;
    const adoptAll = (runs: Run[]): Promise<Run[]> => Promise.all(runs.map((run) => this.#adoptRun(run, { signal })));
    // Another org's clients choose their own groups, which must not select runs for the owner's commands.
    const filter = { ...group !== undefined && { group, org: OWNER_ORG }, ...status && { statuses: [status] } };
    if (liveOnly || waitingOnly) {
      const runs = (await adoptAll(this.#runs.listLiveRuns())).filter((run) =>
        !getOutcome(run) && (!status || run.state.status === status) &&
        (group === undefined || (run.group === group && run.org === OWNER_ORG)) &&
        (!waitingOnly || isWaiting({ activity: toActivityReport(run) }))
      );
      return { runs: runs.slice(0, limit), total: runs.length };
    }
    if (group === undefined && !status) {
      return { runs: await adoptAll(this.#runs.listNewestRuns(limit)), total: this.#runs.count() };
    }
    if (status) await this.adoptOrphans({ signal });
    const runs = await adoptAll(this.#runs.listRuns({ ...filter, limit: limit === Infinity ? -1 : limit }));
    return { runs, total: runs.length < limit ? runs.length : this.#runs.count(filter) };
  }

  /** Returns the live runs, then the `limit` newest, without adopting orphans. A run may appear twice. */
  listRecentRuns(limit: number): Run[] {
    return [...this.#runs.listLiveRuns(), ...this.#runs.listNewestRuns(limit)];
  }

  async *subscribeEvents(options: SubscribeEventsOptions = {}): AsyncGenerator<RunEvent> {
    const { subscribeLocalEvents } = await import("./subscribe_local_events.ts");
    yield* subscribeLocalEvents(this.#runs, (run) => this.#adoptRun(run, options), options);
  }

  async *pruneRuns(options: PruneRunsOptions): AsyncGenerator<PruneResult> {
    const { pruneLocalRuns } = await import("./prune_local_runs.ts");
    yield* pruneLocalRuns(this.#runs, this.#context, options);
  }

  /** Starts a supervisor for each orphaned run whose backend responds within the probe timeout. */
  async adoptOrphans(options?: AbortOptions): Promise<void> {
    await Promise.all(this.#runs.listOrphanedRuns().map((run) => this.#adoptRun(run, options)));
  }

  /** Adopts or finalizes every run that is stored as live, oldest first. It starts no command. */
  async reconcileRuns({ signal }: AbortOptions = {}): Promise<ReconcileResult[]> {
    const { adoptOrphan } = await import("./adopt_orphan.ts");
    const runs = this.#runs, markedLiveRuns = runs.listRunsMarkedLive();
    await Promise.all(runs.listRunsWithMissingSecrets().map((run) => this.#recoverOutput(run)));
    return await Promise.all(
      markedLiveRuns.map(async (storedRun): Promise<ReconcileResult> => {
        const wasOrphan = runs.isOrphan(storedRun);
        const run = await adoptOrphan(runs, storedRun, this.#context, { isRequired: true, signal });
        const liveAction = runs.isOrphan(run) ? "unknown" : wasOrphan ? "reattached" : "running";
        return { run, report: this.createController(run).report, action: getOutcome(run) ? "reconciled" : liveAction };
      }),
    );
  }

  async *searchLogs(options: SearchLogsOptions): AsyncGenerator<SearchResult> {
    yield* (await import("../search/search_logs.ts")).searchLogs(this, options);
  }

  [Symbol.dispose](): void {
    if (!this.#isDisposed && this.#ownsRunTable) this.#runTable?.[Symbol.dispose]();
    this.#isDisposed = true;
  }

  async #recoverOutput(run: Run): Promise<Run> {
    if (!run.local || getMissingSecrets(run).length === 0) return run;
    return (await import("./recover_output.ts")).recoverOutput(this.#runs, run, this.#context);
  }

  #adoptRun(run: Run, options?: AbortOptions): Promise<Run> {
    return adoptIfOrphaned(this.#runs, run, this.#context, options);
  }
}
