/**
 * The JetStream subjects of format 1.
 *
 * | Stream | Subject | Contents |
 * |---|---|---|
 * | `RUNWATCH_ROWS` | `runwatch.row.run.ID`, `runwatch.row.token.HASH` | The latest value of each run and token |
 * | `RUNWATCH_ROWS` | `runwatch.row.health` | An empty row, written by the health check |
 * | `RUNWATCH_LOG` | `runwatch.log.ORG.ROOT.ID.NONCE` | A run's event batches |
 * | `RUNWATCH_LOG` | `runwatch.part.ORG.ROOT.ID.NONCE` | The events of batches that exceed one message |
 *
 * `NONCE` distinguishes a run from a deleted run with the same id.
 *
 * @module
 */
import type { Run } from "../../model/run.ts";

/** The subjects that the row stream captures. */
export const ROW_STREAM_SUBJECTS: string[] = ["runwatch.row.>"];

/** The subjects that the log stream captures. */
export const LOG_STREAM_SUBJECTS: string[] = ["runwatch.log.>", "runwatch.part.>"];

/** The row that the health check writes. */
export const HEALTH_SUBJECT = "runwatch.row.health";

/** The unstored subject on which a node broadcasts `LOG_SUBJECT CONFLICT_COUNT` to make other writers back off. */
export const CONTENTION_SUBJECT = "runwatch.turn";

/** Returns the unstored subject on which a node receives the input for a forwarded run's connection, `channel`. */
export function getChannelSubject(channel: string): string {
  return `runwatch.input.${encodeToken(channel)}`;
}

/** Encodes arbitrary `text` as one subject token. */
function encodeToken(text: string): string {
  return text.replace(/[^A-Za-z0-9-]/g, (unit) => `_${unit.charCodeAt(0).toString(16).padStart(4, "0")}`) || "_";
}

/** Returns the subject of the row for run `id`. */
export function getRunRowSubject(id: string): string {
  return `runwatch.row.run.${encodeToken(id)}`;
}

/** Returns the subject of the row for the token with `hash`. */
export function getTokenRowSubject(hash: string): string {
  return `runwatch.row.token.${encodeToken(hash)}`;
}

/** Returns a log subject for `run` with a new nonce. */
export function createLogSubject({ org, rootId, id }: Run): string {
  return `runwatch.log.${[org, rootId, id].map(encodeToken).join(".")}.${crypto.randomUUID().slice(0, 8)}`;
}

/** Returns whether `subject` carries batches, as opposed to parts. */
export function isLogSubject(subject: string): boolean {
  return subject.startsWith("runwatch.log.");
}

/** Returns the subject for the parts of the batches on `logSubject`. */
export function getPartSubject(logSubject: string): string {
  return logSubject.replace(".log.", ".part.");
}

/** Returns the subject filter that matches every log of `org`. */
export function getOrgFilter(org: string): string {
  return `runwatch.log.${encodeToken(org)}.>`;
}

/** Returns the subject filter that matches every log in the tree of `rootId`. */
export function getRootFilter(rootId: string): string {
  return `runwatch.log.*.${encodeToken(rootId)}.>`;
}

/** Returns the org filter and the root filter that match `logSubject`. */
export function getMatchingFilters(logSubject: string): [orgFilter: string, rootFilter: string] {
  const [, , orgToken, rootToken] = logSubject.split(".");
  return [`runwatch.log.${orgToken}.>`, `runwatch.log.*.${rootToken}.>`];
}

/** Decodes the run id in `logSubject`. */
export function parseRunId(logSubject: string): string {
  return logSubject.split(".")[4].replace(/_(\w{4})/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
}
