import type { WireEvent } from "../model/wire.ts";
import type { StoredEvent } from "../store/store.ts";
import { JsonText } from "./json_text.ts";

let cachedTime = { epochSeconds: NaN, text: "" };

/** Formats `epochMs` as a protocol timestamp: RFC 3339 in UTC, in whole seconds. */
export function formatWireTime(epochMs: number): string {
  const epochSeconds = Math.floor(epochMs / 1000);
  if (epochSeconds !== cachedTime.epochSeconds) {
    cachedTime = { epochSeconds, text: new Date(epochMs).toISOString().replace(/\.\d+/, "") };
  }
  return cachedTime.text;
}

/** Serializes `event`. The stored payload text, `event.json`, is embedded without parsing. */
export function serializeEvent(event: Omit<StoredEvent, "position">): JsonText<WireEvent> {
  const { runId, seq, kind, actor, json, offset } = event;
  const eventId = runId.slice(0, 24) + seq.toString(16).padStart(12, "0");
  return new JsonText(
    `{"id":"${eventId}","sessionId":"${runId}","seq":${seq},"kind":"${kind}"` +
      (actor ? `,"actor":${JSON.stringify(actor)}` : "") +
      (json === undefined ? "" : `,"payload":${json}`) +
      (offset === undefined ? "" : `,"offset":${offset}`) +
      `,"createdAt":"${formatWireTime(event.at)}"}`,
  );
}
