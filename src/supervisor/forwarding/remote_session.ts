import type { Outcome, SupervisedRun, TerminalSize } from "../../model/run.ts";
import { toActivityReport } from "../../model/run_report.ts";
import { LIMITS, type PatchRequest, type RegisterRequest, type Session } from "../../model/wire.ts";
import { truncateText } from "../../client/event_drafts.ts";
import { RegistryClient } from "../../client/registry_client.ts";
import { getHttpStatus } from "../../client/registry_error.ts";

/** The session fields that forwarding uses. Control events up to sequence number `events` are ignored. */
export type OpenedSession = Pick<Session, "id" | "run" | "events">;

/** Maximum length, in UTF-16 code units, of the command sent to a registry. */
const MAX_COMMAND_LENGTH = 4096;

/** The registry accepts 512 bytes. */
const MAX_GROUP_LENGTH = 170;

function ignoreHttpNotFound(error: unknown): undefined {
  if (getHttpStatus(error) !== 404) throw error;
}

/** The registry session that a run's log is forwarded to: its own, or with `--into` an existing one. */
export class RemoteSession {
  readonly client: RegistryClient;
  /** The lease holder. Undefined with `--into`, where the session is neither updated nor closed. */
  readonly holder?: string;
  readonly #targetSessionId?: string;
  /** The name under which an `--into` attempt attaches to its session. An adopting supervisor derives the same one. */
  readonly #writer: string;
  readonly #requestOptions: { signal: AbortSignal };
  /** The record at the last {@linkcode updateActivity}. */
  #sentRun?: SupervisedRun;

  constructor(run: SupervisedRun, token: string, signal: AbortSignal) {
    const { url, org, into, holder } = run.local.commandSpec.forwarding!;
    this.client = new RegistryClient({ baseUrl: url, token, org });
    this.holder = into ? undefined : holder;
    this.#targetSessionId = into;
    this.#writer = `${run.id}/${run.attempt}`;
    this.#requestOptions = { signal };
  }

  /**
   * Opens the session. Resolves to undefined if the registry serves this state directory and so already has the run.
   */
  async openSession(run: SupervisedRun): Promise<OpenedSession | undefined> {
    if (this.#targetSessionId) return this.#joinSession(this.#targetSessionId);
    const { id, name, backend, terminal, labels, attempt } = run;
    const existingSession = await this.client.getSession(id, this.#requestOptions).catch(ignoreHttpNotFound);
    if (existingSession?.run?.supervisorPid === Deno.pid) return undefined;
    const command = truncateText(run.command, MAX_COMMAND_LENGTH);
    const body: RegisterRequest = {
      id,
      agent: labels.agent,
      // UTF-8 uses at most three bytes per UTF-16 code unit.
      title: truncateText(name ?? command, Math.floor(LIMITS.title / 3)),
      host: labels.host,
      cwd: run.cwd,
      lease: { holder: this.holder! },
      run: {
        name: name ?? undefined,
        group: run.group && truncateText(run.group, MAX_GROUP_LENGTH),
        backend,
        command,
        terminal: terminal ?? undefined,
      },
    };
    const session = await this.client.createSession(body, this.#requestOptions);
    if (session.run && session.run.attempt < attempt) {
      await this.#patchSession(session, { status: "running", run: { attempt, command } });
    }
    return { ...session, events: attempt > 1 ? session.events : 0 };
  }

  /** Updates the session's terminal size. */
  updateTerminalSize(session: OpenedSession, terminal: TerminalSize): Promise<void> {
    return this.#patchSession(session, { run: { terminal } });
  }

  /** Sends the activity and the terminal title of `run`, if they have changed. Only a runwatch registry has them. */
  async updateActivity(session: OpenedSession, run: SupervisedRun): Promise<void> {
    const { activity, terminalTitle } = run;
    if (!session.run || (activity === this.#sentRun?.activity && terminalTitle === this.#sentRun?.terminalTitle)) {
      return;
    }
    const fields = { activity: toActivityReport(run) ?? undefined, title: terminalTitle ?? "" };
    await this.#patchSession(session, { run: fields });
    this.#sentRun = run;
  }

  /** Closes the session with the run's outcome, or with `--into` detaches from it. */
  async closeSession(
    session: OpenedSession,
    { status, exitCode, signal, reason, message }: Outcome,
    resourceUsage?: SupervisedRun["resourceUsage"],
  ): Promise<void> {
    if (this.#targetSessionId) {
      const request = { waitMs: 0, writer: this.#writer, result: { exitCode, signal } };
      return void await this.client.sendHeartbeat(session.id, request, this.#requestOptions).catch(ignoreHttpNotFound);
    }
    const run = { exitCode: exitCode ?? undefined, signal: signal ?? undefined, reason, ...resourceUsage };
    await this.#patchSession(session, { status: status === "lost" ? "error" : status, error: message, run });
  }

  /** An append-only token cannot read its session, so this uses the heartbeat route, which only runwatch has. */
  async #joinSession(id: string): Promise<OpenedSession> {
    const reply = await this.client.sendHeartbeat(id, { waitMs: 0, writer: this.#writer }, this.#requestOptions).catch(
      ignoreHttpNotFound,
    );
    return reply
      ? { id, events: reply.cursor, run: {} as Session["run"] }
      : this.client.getSession(id, this.#requestOptions);
  }

  async #patchSession({ id }: OpenedSession, patch: PatchRequest): Promise<void> {
    if (this.holder) await this.client.updateSession(id, { ...patch, holder: this.holder }, this.#requestOptions);
  }
}
