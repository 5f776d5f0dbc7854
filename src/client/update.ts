import { fromOutputPayload } from "../model/output_payload.ts";
import type { WireEvent } from "../model/wire.ts";
import type { RegistryError } from "./registry_error.ts";
import { type RunInfo, type RunStatus, toRunInfo } from "./run_info.ts";
import { parseFrameData, type SseFrame } from "./sse.ts";

/** The fields of every update. */
export interface UpdateBase {
  /** The id of the followed run or of one of its descendants. */
  session: string;
  /** Pass it as `after` to resume after this update. Undefined until the feed has sent a cursor. */
  cursor: string | undefined;
}

/** One event or state change of a followed run. */
export type Update =
  & UpdateBase
  & (
    /**
     * `bytes` is the command's exact output. `text` is the decoded output without terminal escape sequences. `offset`
     * is the position of `bytes` in the run's log, and is set only by a runwatch registry.
     */
    | { type: "output"; bytes: Uint8Array; text: string; offset?: number }
    /** Dropped output. `size` is its length in bytes, or null if unknown. */
    | { type: "gap"; size: number | null; offset?: number }
    /** A lifecycle event, such as `exit`. */
    | { type: "step"; step: string; message: string }
    /** The run's state, at the start and after each change. */
    | { type: "status"; status: RunStatus; run: RunInfo }
    /** Any other event, such as a `control` command. */
    | { type: "event"; kind: string; payload: unknown }
    /** Yielded only with the `connection` option. `error` is the cause of a reconnection. */
    | { type: "connection"; connected: boolean; error?: RegistryError }
  );

/** Converts a `frame` of the feed of run `root` to an update. Returns undefined if it represents none. */
export function toUpdate(frame: SseFrame, root: string, cursor: string | undefined): Update | undefined {
  if (frame.event === "missed") return { type: "gap", session: root, cursor, size: null };
  if (frame.event === "session") {
    const { session } = parseFrameData(frame);
    const run = session && toRunInfo(session);
    return run && { type: "status", session: run.id, cursor, status: run.status, run };
  }
  const event = frame.event === "event" ? parseFrameData(frame).event : undefined;
  if (!event) return undefined;
  const session = event.sessionId;
  const { step, message } = (event.payload ?? {}) as { step?: unknown; message?: unknown };
  const text = typeof message === "string" ? message : "";
  const output = event.kind === "log" ? decodeOutput(event) : undefined;
  if (output instanceof Uint8Array) {
    return { type: "output", session, cursor, bytes: output, text, offset: event.offset };
  }
  if (output) return { type: "gap", session, cursor, size: output.gap, offset: event.offset };
  if (typeof step === "string") return { type: "step", session, cursor, step, message: text };
  return { type: "event", session, cursor, kind: event.kind, payload: event.payload };
}

function decodeOutput(event: WireEvent): ReturnType<typeof fromOutputPayload> {
  try {
    return fromOutputPayload(event.payload);
  } catch {
    return undefined; // A third-party writer's `raw` field is not base64, so the event is yielded undecoded.
  }
}
