import { stopUnleasedRun } from "../model/attached_writers.ts";
import type { Run } from "../model/run.ts";
import { getStopTimeout } from "../model/stop_timeout.ts";
import type { ControlReply, EventDraft } from "../model/wire.ts";
import type { AppendResult, Store, StoredEvent } from "../store/store.ts";
import type { Principal } from "./access/principal.ts";
import { createSessionNotFoundError } from "./http_error.ts";
import type { RegistryContext } from "./registry_context.ts";

/** The payload of a `control` event. */
export interface ControlCommand {
  command: string;
  message?: string;
  payload?: unknown;
}

const MAX_COMMANDS_PER_POLL = 200;

/**
 * Appends `command` to `run` as a `control` event, and returns the event. A `stop` command also stops a supervised run
 * or a run without a lease. A lease holder stops its own run.
 */
export async function sendControlCommand(
  { store, storageLimits, localRuns, logError }: RegistryContext,
  { actor }: Principal,
  run: Run,
  command: ControlCommand,
): Promise<Omit<StoredEvent, "position">> {
  const isStop = command.command === "stop", timeoutMs = getStopTimeout(command.payload);
  let appendResult: AppendResult | undefined;
  try {
    // `getRunStats` indexes the recorded output, so that the output precedes the control event.
    if (run.local) await store.getRunStats(run);
    const drafts: EventDraft[] = [{ kind: "control", actor, payload: command }];
    await storageLimits.admitEvents(run, drafts);
    appendResult = await store.appendEvents(run.id, drafts);
  } finally {
    // A supervisor does not need the event, so a full disk cannot prevent the stop. The feed reports the exit.
    if (isStop && run.local) localRuns?.stopRun(run, timeoutMs).catch(logError);
  }
  if (!appendResult) throw createSessionNotFoundError();
  if (isStop && !run.local && !run.lease) {
    await store.updateRun(run.id, (run) => stopUnleasedRun(run, timeoutMs, Date.now()));
  }
  return { runId: run.id, kind: "control", actor, json: JSON.stringify(command), ...appendResult.last };
}

/** Reads the control commands of `runId` whose `seq` is greater than `afterSeq`. */
export async function readControlCommands(store: Store, runId: string, afterSeq: number): Promise<ControlReply> {
  const { events } = await store.readControlEvents(runId, afterSeq, MAX_COMMANDS_PER_POLL);
  const commands = events.map(({ seq, json }) => {
    const { command, message, payload } = JSON.parse(json ?? "null") ?? {};
    return {
      seq,
      command: typeof command === "string" ? command : "",
      message: typeof message === "string" ? message : undefined,
      payload,
    };
  });
  return { commands, cursor: events.at(-1)?.seq ?? afterSeq };
}
