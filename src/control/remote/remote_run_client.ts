import { RegistryClient, type RegistryOptions, type SessionListQuery } from "../../client/registry_client.ts";
import { getHttpStatus } from "../../client/registry_error.ts";
import type { RunEvent } from "../../model/run_event.ts";
import { isWaiting, type RunReport } from "../../model/run_report.ts";
import type { ListReply } from "../../model/wire.ts";
import type { AbortOptions } from "../control_context.ts";
import type { LocalRunClient } from "../local/local_run_client.ts";
import { type ReferenceLookup, resolveRun } from "../resolve_run.ts";
import type {
  ListRunsOptions,
  PruneResult,
  RunClient,
  RunListing,
  SearchLogsOptions,
  SearchResult,
  SubscribeEventsOptions,
} from "../run_client.ts";
import type { RunController } from "../run_controller.ts";
import { createUnsupportedError, type RunSession, toRunSession, toSessionReport } from "./registry_session.ts";
import { RemoteRunController } from "./remote_run_controller.ts";

/** The registry's maximum `limit` for a session list. */
const MAX_PAGE_SIZE = 500;

/** The runs that a registry token can read. `startRun` and `pruneRuns` are refused. */
export class RemoteRunClient implements RunClient {
  readonly #registry: RegistryOptions;
  readonly #client: RegistryClient;
  readonly #fallback: LocalRunClient | undefined;

  /** If the registry cannot resolve a reference, `fallback` is searched for that exact id. This client disposes of it. */
  constructor(registry: RegistryOptions, fallback?: LocalRunClient) {
    this.#registry = registry;
    this.#client = new RegistryClient(registry);
    this.#fallback = fallback;
  }

  startRun(): Promise<string> {
    return Promise.reject(createUnsupportedError("start a run", this.#client.baseUrl));
  }

  async getRun(reference: string, { signal }: AbortOptions = {}): Promise<RunController> {
    try {
      const session = await resolveRun(this.#createLookup(signal), reference);
      return new RemoteRunController(this.#registry, this.#client, session);
    } catch (error) {
      const localRun = await this.#fallback?.findRunById(reference, { signal });
      if (!localRun) throw error;
      return localRun;
    }
  }

  async listRuns(options: ListRunsOptions = {}): Promise<RunListing> {
    const { liveOnly, waitingOnly, status, group, limit = Infinity, signal } = options;
    const queryStatus = liveOnly || waitingOnly ? "live" : status;
    // The protocol's `error` includes `lost`, so an exact total then requires every page, as for the other filters here.
    const isFilteredHere = waitingOnly || (status && (liveOnly || status === "error"));
    const fetchLimit = isFilteredHere ? Infinity : limit, runs: RunReport[] = [];
    for (let after: string | undefined;;) {
      const pageSize = Math.max(1, Math.min(MAX_PAGE_SIZE, fetchLimit - runs.length));
      const page = await this.#listSessions({ limit: pageSize, status: queryStatus, group, after }, signal);
      const reports = page.sessions.map(toSessionReport);
      runs.push(...reports.filter((run) => (!status || run.status === status) && (!waitingOnly || isWaiting(run))));
      if (!(after = page.next) || runs.length >= fetchLimit) {
        return { runs: runs.slice(0, limit), total: isFilteredHere ? runs.length : page.total };
      }
    }
  }

  async *subscribeEvents(options: SubscribeEventsOptions = {}): AsyncGenerator<RunEvent> {
    yield* (await import("./subscribe_remote_events.ts")).subscribeRemoteEvents(this.#client, this, options);
  }

  pruneRuns(): AsyncIterable<PruneResult> {
    throw createUnsupportedError("prune runs", this.#client.baseUrl);
  }

  async *searchLogs(options: SearchLogsOptions): AsyncGenerator<SearchResult> {
    yield* (await import("../search/search_logs.ts")).searchLogs(this, options);
  }

  [Symbol.dispose](): void {
    this.#fallback?.[Symbol.dispose]();
  }

  #createLookup(signal: AbortSignal | undefined): ReferenceLookup<RunSession> {
    const findNewest = async (query: SessionListQuery): Promise<RunSession | undefined> =>
      (await this.#listSessions({ ...query, limit: 1 }, signal)).sessions[0];
    return {
      get: async (id) => {
        try {
          return toRunSession(await this.#client.getSession(id, { signal }), this.#client.baseUrl);
        } catch (error) {
          if (getHttpStatus(error) !== 404) throw error;
        }
      },
      // The token determines the org, so a search of all orgs has no further matches.
      findByName: async (name, org) =>
        org === undefined ? undefined : await findNewest({ name, status: "live" }) ?? await findNewest({ name }),
      listByIdPrefix: async (prefix, limit) => (await this.#listSessions({ prefix, limit }, signal)).sessions,
    };
  }

  async #listSessions(
    query: SessionListQuery,
    signal: AbortSignal | undefined,
  ): Promise<Omit<ListReply, "sessions"> & { sessions: RunSession[] }> {
    const reply = await this.#client.listSessions({ ...query, all: true }, { signal });
    return { ...reply, sessions: reply.sessions.map((session) => toRunSession(session, this.#client.baseUrl)) };
  }
}
