import type {
  AppendReply,
  AppendRequest,
  ControlReply,
  CredentialReply,
  EventDraft,
  HeartbeatRequest,
  Identity,
  InputAcknowledgement,
  InputReply,
  InputRequest,
  ListReply,
  PatchRequest,
  RegisterRequest,
  Session,
  WireEvent,
} from "../model/wire.ts";
import type { OverviewQuery, OverviewReply } from "../model/overview_wire.ts";
import type { OutputDraft } from "./event_drafts.ts";
import { HttpClient, type JsonRequestOptions, type RequestOptions } from "./http_client.ts";
import { getHttpStatus, RegistryError } from "./registry_error.ts";
import { TextClient } from "./text_client.ts";
import type { TimeMarkPage } from "../model/time_marks.ts";

/** A registry's address and the credential for it. */
export interface RegistryOptions {
  /** The registry's base URL, which ends in `/v1`. */
  baseUrl: string;
  /** The bearer token. */
  token: string;
  /** Sent as `X-Org-Id`, to select one of the token's orgs. */
  org?: string | null;
}

/** The query parameters of `GET /sessions`. A parameter that is undefined, false or `""` is omitted. */
export type SessionListQuery = {
  /** Includes child sessions. */
  all?: boolean;
  status?: string;
  name?: string;
  group?: string;
  /** A prefix of the session id. */
  prefix?: string;
  /** Search text. */
  q?: string;
  /** Selects this session and its descendants. */
  root?: string;
  limit?: number;
  /** The `next` cursor of the previous page. */
  after?: string;
};

/** The run whose feed to read, and the start position. `after` takes precedence over `tail`, and `tail` over `from`. */
export interface FeedQuery {
  root: string;
  after?: string;
  tail?: number;
  from?: number;
}

/** The response to `GET /sessions/{id}`. `recentEvents` is a bounded subset of the session's events. */
export type SessionDetail = Session & { recentEvents?: WireEvent[] };

/** Wraps each JSON request of a client. It must call `sendRequest` once and settle as the result does. */
export type RequestMiddleware = <T>(sendRequest: () => Promise<T>) => Promise<T>;

/** Exceeds the time that the registry waits for a run to take input and to acknowledge it. */
const INPUT_TIMEOUT_MS = 30_000;

/** The sessions collection, under the prefix that both runwatch and Hanzo registries serve. */
export const SESSIONS_PATH = "/agents/sessions";

/**
 * Returns the path of session `id`, followed by `suffix`.
 *
 * @throws {RegistryError} Status 404, if `id` is empty or a dot segment, which URL normalization would remove.
 */
export function getSessionPath(id: string, suffix = ""): string {
  if (/^\.{0,2}$/.test(id)) throw new RegistryError("client", `"${id}" is not a session id`, { status: 404 });
  return `${SESSIONS_PATH}/${encodeURIComponent(id)}${suffix}`;
}

function encodeListQuery(query: SessionListQuery | OverviewQuery): URLSearchParams {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value || value === 0) parameters.set(name, value === true ? "1" : String(value));
  }
  return parameters;
}

/**
 * The registry's HTTP API, with one method for each route. Methods do not retry, and throw a
 * {@linkcode RegistryError} for every failure except an aborted `signal`. The constructor never throws.
 */
export class RegistryClient {
  /** The routes that read a session's rendered lines, steps and screen. */
  readonly text: TextClient = new TextClient((id, route, parameters, options) =>
    this.#sendRequest("GET", getSessionPath(id, `/${route}?${parameters}`), options)
  );
  readonly #http: HttpClient;
  readonly #middleware: RequestMiddleware;

  constructor({ baseUrl, token, org }: RegistryOptions, middleware: RequestMiddleware = (send) => send()) {
    const headers: Record<string, string> = {};
    if (token) headers.Authorization = `Bearer ${String(token).trim()}`;
    if (org) headers["X-Org-Id"] = String(org).trim();
    this.#http = new HttpClient(baseUrl, headers);
    this.#middleware = middleware;
  }

  /** The base URL without surrounding whitespace and trailing slashes. */
  get baseUrl(): string {
    return this.#http.baseUrl;
  }

  /** Returns the org and the access level of the token. */
  getIdentity(options?: RequestOptions): Promise<Identity> {
    return this.#sendRequest("GET", "/whoami", options);
  }

  /** Returns one page of the sessions that match `query`. */
  listSessions(query: SessionListQuery, options?: RequestOptions): Promise<ListReply> {
    return this.#sendRequest("GET", `${SESSIONS_PATH}?${encodeListQuery(query)}`, options);
  }

  /** Returns one page of runs, with the waiting and live ones first. Not supported by Hanzo. */
  getOverview(query: OverviewQuery, options?: RequestOptions): Promise<OverviewReply> {
    return this.#sendRequest("GET", `${SESSIONS_PATH}/overview?${encodeListQuery(query)}`, options);
  }

  /** Registers a session. The `id` in the response overrides `body.id`. */
  createSession(body: RegisterRequest, options?: RequestOptions): Promise<Session> {
    return this.#sendRequest("POST", SESSIONS_PATH, { ...options, body });
  }

  getSession(id: string, options?: RequestOptions): Promise<SessionDetail> {
    return this.#sendRequest("GET", getSessionPath(id), options);
  }

  async updateSession(id: string, body: PatchRequest, options?: RequestOptions): Promise<void> {
    await this.#sendRequest("PATCH", getSessionPath(id), { ...options, body });
  }

  /** Appends a batch of events, which is idempotent if `body` has `writer` and `n`. Not supported by Hanzo. */
  appendEvents(id: string, body: AppendRequest, options?: RequestOptions): Promise<AppendReply> {
    return this.#sendRequest("POST", getSessionPath(id, "/events"), { ...options, body });
  }

  /** Appends output as raw bytes, under the `LIMITS.batch` event numbers from `n`. Not supported by Hanzo. */
  appendOutput(
    id: string,
    { bytes, isTerminal, at }: OutputDraft,
    { writer, n }: { writer: string; n: number },
    options?: RequestOptions,
  ): Promise<AppendReply> {
    const parameters = new URLSearchParams({ writer, n: String(n), terminal: String(isTerminal) });
    if (at !== undefined) parameters.set("at", String(Math.round(at)));
    return this.#sendRequest("POST", getSessionPath(id, `/log?${parameters}`), { ...options, body: bytes });
  }

  /** Appends one event. Not idempotent: the registry stores it once for each request. */
  appendEvent(id: string, body: EventDraft, options?: RequestOptions): Promise<Partial<WireEvent> | undefined> {
    return this.#sendRequest("POST", getSessionPath(id, "/events"), { ...options, body, atMostOnce: true });
  }

  /** Renews the lease of `body.holder`, if set, and long-polls for control commands. Not supported by Hanzo. */
  sendHeartbeat(id: string, body: HeartbeatRequest, options?: RequestOptions): Promise<ControlReply> {
    return this.#sendRequest("POST", getSessionPath(id, "/heartbeat"), { ...options, body });
  }

  /** Returns the control commands whose `seq` is greater than `after`, without waiting for new ones. */
  getControlCommands(id: string, after: number, options?: RequestOptions): Promise<Partial<ControlReply> | undefined> {
    return this.#sendRequest("GET", getSessionPath(id, `/control?after=${after}`), options);
  }

  /**
   * Sends a `stop` command. `gracePeriodMs` is the delay between SIGTERM and SIGKILL, and defaults to the owner's.
   * Returns false if the session has already ended, or if `attempt` is set and is not its current attempt.
   */
  async stopSession(
    id: string,
    gracePeriodMs?: number,
    { attempt, ...options }: RequestOptions & { attempt?: number } = {},
  ): Promise<boolean> {
    const body = { attempt, payload: gracePeriodMs === undefined ? undefined : { timeoutMs: gracePeriodMs } };
    try {
      await this.#sendRequest("POST", getSessionPath(id, "/stop"), { ...options, body });
      return true;
    } catch (error) {
      if (getHttpStatus(error) === 409) return false;
      throw error;
    }
  }

  /**
   * Types into the session's command, and resolves once the input is written. Await each call before the next to keep
   * their order. Not idempotent: after a `network` or `server` failure the input may have been typed, so do not retry.
   */
  sendInput(id: string, body: InputRequest, options?: RequestOptions): Promise<InputReply> {
    const requestOptions = { timeoutMs: INPUT_TIMEOUT_MS, ...options, body, atMostOnce: true };
    return this.#sendRequest("POST", getSessionPath(id, "/input"), requestOptions);
  }

  /** Opts the session in to input, and opens the SSE stream of its `InputFrame`s. Aborting `signal` closes it. */
  openInputStream(id: string, holder: string, signal: AbortSignal): Promise<Response> {
    const options = { signal, accept: "text/event-stream", body: { holder } };
    return this.#http.openStream(getSessionPath(id, "/input/stream"), options);
  }

  /** Reports the result of one input from {@linkcode openInputStream}. */
  async acknowledgeInput(id: string, body: InputAcknowledgement, options?: RequestOptions): Promise<void> {
    await this.#sendRequest("POST", getSessionPath(id, "/input/ack"), { ...options, body });
  }

  /** Sends a `stop` command to every live session in sandbox `id`. Returns the number of those sessions. */
  async stopSandbox(id: string): Promise<number> {
    const reply = await this.#sendRequest<{ stopped?: number } | undefined>("POST", "/sandboxes/stop", {
      body: { id },
    });
    return Number(reply?.stopped) || 0;
  }

  /** Creates a read-only credential for session `id` that expires after `ttlMs`. */
  shareSession(id: string, ttlMs: number): Promise<CredentialReply> {
    return this.#sendRequest("POST", getSessionPath(id, "/share"), { body: { ttlMs } });
  }

  /** Returns when the session's output was written, from the mark that covers log offset `from` on. */
  getTimeMarks(id: string, from: number, options?: RequestOptions): Promise<TimeMarkPage> {
    return this.#sendRequest("GET", getSessionPath(id, `/times?from=${from}`), options);
  }

  /** Opens the session's raw output. The caller reads or cancels the response body. */
  openLog(id: string, options?: RequestOptions): Promise<Response> {
    return this.#http.openStream(getSessionPath(id, "/log"), options);
  }

  /** Opens the SSE feed of one run and its descendants. The caller aborts `signal` to close the connection. */
  openRunFeed({ root, after, tail, from }: FeedQuery, signal: AbortSignal): Promise<Response> {
    const parameters = new URLSearchParams({ root });
    if (after) parameters.set("after", after);
    else if (tail !== undefined) parameters.set("tail", String(tail));
    else if (from) parameters.set("from", String(from));
    return this.#http.openEventStream(`${SESSIONS_PATH}/stream?${parameters}`, signal);
  }

  /** Opens the SSE feed of the org's session changes, without `event` frames. Aborting `signal` closes it. */
  openOrgFeed(signal: AbortSignal): Promise<Response> {
    return this.#http.openEventStream(`${SESSIONS_PATH}/stream?events=0`, signal);
  }

  #sendRequest<T>(method: string, path: string, options?: JsonRequestOptions): Promise<T> {
    return this.#middleware(() => this.#http.requestJson<T>(method, path, options));
  }
}
