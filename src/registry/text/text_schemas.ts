/**
 * The schemas of the queries and replies in `model/text_wire.ts`.
 *
 * @module
 */
import { z } from "zod";
import { BOOLEAN_PARAMETER, createIntegerParameter } from "../request_schemas.ts";

const MAX_QUERY_LENGTH = 4096;

function createOptionalInteger(name: string, description: string): z.ZodOptional<z.ZodType<number>> {
  return createIntegerParameter(name).describe(description).optional();
}

export const LINES_QUERY_SCHEMA = z.object({
  from: createOptionalInteger("from", "The number of the first line, from 1"),
  offset: createOptionalInteger("offset", "Start at the first line with output after this log offset"),
  tail: createOptionalInteger("tail", "Return this many last lines, without waiting for the index"),
  limit: createOptionalInteger("limit", "The number of lines. Default: 200. At most 5,000 are returned"),
});

export const SEARCH_QUERY_SCHEMA = z.object({
  q: z.string().max(MAX_QUERY_LENGTH, `q must have at most ${MAX_QUERY_LENGTH} characters`)
    .describe("Required. Literal text, or with `regex` a JavaScript regular expression").optional(),
  regex: BOOLEAN_PARAMETER,
  ignoreCase: BOOLEAN_PARAMETER,
  from: createOptionalInteger("from", "The first line to search: the `next` of the previous page"),
  limit: createOptionalInteger("limit", "The number of matches. Default: 100. At most 1,000 are returned"),
});

export const STEPS_QUERY_SCHEMA = z.object({
  after: createOptionalInteger("after", "The `next` of the previous page"),
});

const COUNT = z.int(), FLAG = z.literal(true).optional();
const COLOR = z.union([z.int(), z.string()]).describe("A palette index, or #rrggbb").optional();

const STYLE_SCHEMA = z.object({
  foreground: COLOR,
  background: COLOR,
  bold: FLAG,
  dim: FLAG,
  italic: FLAG,
  underline: FLAG,
  inverse: FLAG,
  hidden: FLAG,
  strikethrough: FLAG,
  link: z.string().describe("The URL of an OSC 8 hyperlink, with any scheme").optional(),
});

export const LINES_REPLY_SCHEMA = z.object({
  lines: z.array(z.object({
    line: COUNT.nullable(),
    offset: COUNT,
    endOffset: COUNT,
    text: z.string(),
    styles: z.array(z.object({ start: COUNT, end: COUNT, style: STYLE_SCHEMA })).optional(),
    at: z.string().nullable(),
    truncated: FLAG,
    attempt: COUNT.optional(),
    gap: COUNT.optional(),
  })),
  total: COUNT.nullable(),
  final: COUNT,
  indexedBytes: COUNT,
  logBytes: COUNT,
  discardedBytes: COUNT,
  fullScreen: z.boolean().nullable(),
});

export const SEARCH_REPLY_SCHEMA = z.object({
  matches: z.array(z.object({ line: COUNT, offset: COUNT, text: z.string(), start: COUNT, end: COUNT })),
  next: COUNT.nullable(),
});

export const STEPS_REPLY_SCHEMA = z.object({
  steps: z.array(z.object({ seq: COUNT, step: z.string(), message: z.string(), at: z.string(), offset: COUNT })),
  next: COUNT.nullable(),
});

export const SCREEN_REPLY_SCHEMA = z.object({
  text: z.string(),
  serialized: z.string(),
  size: z.object({ cols: COUNT, rows: COUNT }),
  fullScreen: z.boolean(),
  offset: COUNT,
  attempt: COUNT,
});
