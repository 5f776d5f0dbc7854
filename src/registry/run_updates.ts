/**
 * Functions that compute a run record from a register, PATCH or heartbeat request. They do no I/O.
 *
 * @module
 */
import type { z } from "zod";
import {
  type ApiRun,
  createInitialFields,
  getOutcome,
  type IdleLimits,
  isLive,
  type Outcome,
  type Progress,
  type Run,
} from "../model/run.ts";
import { applyTransition } from "../model/transition.ts";
import type { WireStatus } from "../model/wire.ts";
import { maskString } from "../text/masking/masker.ts";
import { NO_SECRETS } from "../text/masking/secrets.ts";
import type { Principal } from "./access/principal.ts";
import { computeSha256 } from "./access/tokens.ts";
import { HttpError } from "./http_error.ts";
import { LABEL_NAMES } from "./reply_schemas.ts";
import type { PATCH_REQUEST_SCHEMA, REGISTER_REQUEST_SCHEMA } from "./request_schemas.ts";
import { getWireStatus } from "./session_view.ts";
import { applyResize } from "../model/output_layout.ts";

type RegisterBody = z.infer<typeof REGISTER_REQUEST_SCHEMA>;
type PatchBody = z.infer<typeof PATCH_REQUEST_SCHEMA>;

/** With the reaper's scan interval, this marks a run as `lost` within a minute of its owner's last heartbeat. */
const DEFAULT_LEASE_MS = 30_000;

/** Creates the run record for the register request `body`. `limits` applies if `body` requests no lease. */
export function createRunFromRequest(
  id: string,
  body: RegisterBody,
  principal: Principal,
  limits: IdleLimits,
  parent?: Run,
): ApiRun {
  const now = Date.now();
  const { lease, run } = body;
  const newRun: ApiRun = {
    id,
    org: principal.org,
    name: run?.name || null,
    group: run?.group || undefined,
    backend: "api",
    parentId: parent?.id ?? null,
    rootId: parent?.rootId ?? id,
    state: toRunState(body.status ?? "running", {}, now),
    command: run?.command || null,
    cwd: null,
    terminal: run?.terminal ?? null,
    ...createInitialFields(now),
    labels: run?.backend ? { backend: run.backend } : {},
    ...lease
      ? { lease: { holder: computeSha256(lease.holder), ms: lease.ms ?? DEFAULT_LEASE_MS, renewedAt: now } }
      : { limits },
  };
  return applyLabels(newRun, { ...body, actor: body.actor || principal.actor });
}

/** @throws {HttpError} 409, if `run` is supervised. Only its supervisor updates its record. */
export function assertApiRun(run: Run): asserts run is ApiRun {
  if (run.local) throw new HttpError(409, "session belongs to a local supervisor; it can only be stopped");
}

/**
 * Returns `storedRun` with the PATCH request `body` applied. `logBytes` is the offset of a new attempt or a resize.
 *
 * @throws An error that maps to HTTP 409, if `body` would overwrite an outcome or names an invalid attempt.
 */
export function applyPatch(storedRun: Run, body: PatchBody, logBytes: number): ApiRun {
  assertApiRun(storedRun);
  const now = Date.now();
  const byOwner = isLeaseHolder(storedRun, body.holder);
  let run: ApiRun = {
    ...body.run?.terminal ? applyResize(storedRun, body.run.terminal, logBytes) : storedRun,
    updatedAt: now,
  };
  if (byOwner && run.lease) run = { ...run, lease: { ...run.lease, renewedAt: now } };
  const attempt = body.run?.attempt ?? run.attempt;
  if (attempt < run.attempt) {
    throw new HttpError(409, `session is at attempt ${run.attempt}; cannot change attempt ${attempt}`);
  }
  if (attempt > run.attempt) {
    if (!byOwner) throw new HttpError(409, `only the session's lease holder can start attempt ${attempt}`);
    if (!getOutcome(run)) {
      // The previous attempt has ended, but the registry did not receive its outcome.
      const to: Outcome = { status: "lost", exitCode: null, signal: null, reason: "supervisor", endedAt: now };
      run = applyTransition(run, { to, byOwner }, now);
    }
    const resume = { command: body.run?.command ?? run.command, logStart: logBytes };
    run = { ...applyTransition(run, { resume }, now), attempt };
  }
  if (body.status && run.pendingEnd && isLive(run.state.status)) {
    // The result is already decided. Applying it now would end the feed before the attached writers' last output.
    const pendingStatus = getWireStatus({ ...run, state: run.pendingEnd.outcome });
    if (body.status !== pendingStatus) throw new HttpError(409, `session is stopping; cannot change status`);
  } else if (body.status && run.state.status === "lost" && !byOwner) {
    if (body.status !== "error") throw new HttpError(409, `session is ${getWireStatus(run)}; cannot change status`);
  } else if (body.status) run = applyTransition(run, { to: toRunState(body.status, body, now), byOwner }, now);
  const cpuMs = body.run?.cpuMs ?? undefined, maxRssBytes = body.run?.maxRssBytes ?? undefined;
  if ((cpuMs ?? maxRssBytes) !== undefined) run = { ...run, resourceUsage: { cpuMs, maxRssBytes } };
  if (body.error) run = applyTransition(run, { errorMessage: body.error }, now);
  return applyLabels(applyActivity(run, body, now), body);
}

/** Returns `run` with its client's latest `progress`. The phase `blocked` means that the run is waiting for input. */
export function applyProgress(run: Run, progress: Progress): Run {
  if ((run.progress?.at ?? 0) > progress.at) return run;
  if (run.local) return { ...run, progress };
  const isBlocked = progress.phase === "blocked", previous = run.activity;
  const state = isBlocked ? "waiting" : "working", prompt = isBlocked && progress.activity || null;
  if (state === previous?.state && prompt === previous.prompt) return { ...run, progress };
  const since = Math.max(progress.at, (previous?.since ?? 0) + 1);
  return { ...run, progress, activity: { state, kind: isBlocked ? "prompt" : null, prompt, source: "program", since } };
}

function applyActivity(run: ApiRun, body: PatchBody, now: number): ApiRun {
  const { title, activity } = body.run ?? {};
  if (title != null) run = { ...run, terminalTitle: title || undefined };
  if (!activity) return run;
  const { state, kind, prompt, source, since } = activity, isWaiting = state === "waiting";
  return {
    ...run,
    activity: {
      state,
      kind: isWaiting ? kind ?? "prompt" : null,
      prompt: isWaiting ? prompt ?? null : null,
      source: state === "unknown" ? null : source ?? "program",
      since: since ? Date.parse(since) : now,
    },
  };
}

/**
 * Returns `run` after a heartbeat from `holder`. To avoid most writes, `run` is returned unchanged until a quarter of
 * the lease duration has elapsed. A `lost` run becomes `running`.
 *
 * @throws {HttpError} 409, if `holder` does not hold the lease.
 */
export function renewLease(run: Run, holder: string): Run {
  if (!run.lease) return run;
  if (!isLeaseHolder(run, holder)) throw new HttpError(409, "the session's lease has another holder");
  const now = Date.now();
  const { status } = run.state;
  const isRenewalDue = status === "lost" || (isLive(status) && now > run.lease.renewedAt + run.lease.ms / 4);
  if (!isRenewalDue) return run;
  const renewedRun = { ...run, lease: { ...run.lease, renewedAt: now } };
  return isLive(status) ? renewedRun : applyTransition(renewedRun, { to: { status: "running" }, byOwner: true }, now);
}

/** Returns whether `holder` is the string with which the run's lease was taken. */
export function isLeaseHolder({ lease }: Run, holder?: string | null): boolean {
  return Boolean(holder) && lease?.holder === computeSha256(holder!);
}

function toRunState(status: WireStatus, { run, error }: PatchBody, now: number): Run["state"] {
  if (isLive(status)) return { status };
  const exitCode = run?.exitCode ?? null;
  const reason = run?.reason || (status === "stopped" ? "stop" : exitCode === null ? "reported" : "exit");
  return { status, exitCode, signal: run?.signal || null, reason, ...error && { message: error }, endedAt: now };
}

/** Applies the labels and `cwd` in `body` to `run`. Null keeps the current value, and an empty string deletes it. */
function applyLabels(run: ApiRun, body: Partial<RegisterBody> | PatchBody): ApiRun {
  const labels = { ...run.labels };
  const setLabel = (name: string, value?: string | null): void => {
    if (value) labels[name] = value;
    else if (value === "") delete labels[name];
  };
  for (const name of LABEL_NAMES) setLabel(name, (body as Partial<RegisterBody>)[name]);
  // Chat clients use a prefix of the program's source code as the title, which every member of the org can read.
  setLabel("title", body.title && maskString(body.title, NO_SECRETS, () => "[masked]"));
  if (typeof body.published === "boolean") setLabel("published", body.published ? "true" : "");
  if (labels.published && !labels.project) throw new HttpError(400, "published requires a project");
  return { ...run, labels, cwd: body.cwd === "" ? null : body.cwd ?? run.cwd };
}
