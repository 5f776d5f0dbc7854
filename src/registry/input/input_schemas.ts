/**
 * The schemas of the input routes. No error message contains a part of the input.
 *
 * @module
 */
import { Buffer } from "node:buffer";
import { z } from "zod";
import { type InputAcknowledgement, type InputReply, LIMITS } from "../../model/wire.ts";
import { parseKey } from "../../terminal/key_encoding.ts";
import { LEASE_HOLDER } from "../request_schemas.ts";

/** Longer than any key name with every modifier. */
const MAX_KEY_LENGTH = 64;

function isKeyName(text: string): boolean {
  try {
    return text.length <= MAX_KEY_LENGTH && Boolean(parseKey(text));
  } catch {
    return false;
  }
}

const KEY_MESSAGE = "each of keys must be a character or a name such as Enter, Escape, Tab, Up, F5 or ctrl-c";

/** The body of `POST /sessions/{id}/input`. */
export const INPUT_REQUEST_SCHEMA = z.object({
  text: z.string("text must be a string")
    .refine((text) => Buffer.byteLength(text) <= LIMITS.input, `text too long: the limit is ${LIMITS.input} bytes`)
    .nullish(),
  keys: z.array(z.string(KEY_MESSAGE).refine(isKeyName, KEY_MESSAGE), "keys must be an array")
    .max(LIMITS.inputKeys, `too many keys: the limit is ${LIMITS.inputKeys}`).nullish(),
  appendEnter: z.boolean("appendEnter must be a boolean").nullish().describe("Default: true, unless there are `keys`"),
  questionSince: z.iso.datetime({ offset: true, error: "questionSince must be the question's run.activity.since" })
    .nullish().describe("Refuses the input unless the run is still waiting on the question with this `since`"),
}).refine(({ text, keys, appendEnter }) => text != null || keys?.length || appendEnter, "input requires text or keys");

/** The reply to `POST /sessions/{id}/input`. */
export const INPUT_REPLY_SCHEMA = z.object({
  offset: z.int().min(0),
  activitySince: z.iso.datetime().optional(),
}) satisfies z.ZodType<InputReply>;

/** The body of `POST /sessions/{id}/input/stream`. */
export const INPUT_STREAM_REQUEST_SCHEMA = z.object({ holder: LEASE_HOLDER });

/** The body of `POST /sessions/{id}/input/ack`. */
export const INPUT_ACKNOWLEDGEMENT_SCHEMA = z.object({
  ...INPUT_REPLY_SCHEMA.partial().shape,
  holder: LEASE_HOLDER,
  channel: z.guid("channel must be a UUID"),
  n: z.int().min(1),
  error: z.string().min(1).max(2000).optional(),
}).refine(({ offset, error }) => offset !== undefined || error, "offset or error is required") satisfies z.ZodType<
  InputAcknowledgement
>;
