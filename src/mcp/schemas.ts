import * as z from "zod";
import { parsePattern } from "../model/user_pattern.ts";

/** Well under the 60 s after which clients commonly abandon a call. */
export const DEFAULT_TIMEOUT_MS = 30_000;

const DEFAULT_MAX_BYTES = 16_000, MAX_BYTES = 1_000_000, MAX_TIMEOUT_MS = 86_400_000;

const WAIT_FOR = z.string().transform((source, context) => {
  try {
    return parsePattern(source);
  } catch (error) {
    context.addIssue((error as Error).message);
    return z.NEVER;
  }
}).optional().describe("Regex");

/** The arguments that limit a result's size. */
export const OUTPUT_ARGUMENTS = { maxBytes: z.int().min(1).max(MAX_BYTES).default(DEFAULT_MAX_BYTES) };

/** The arguments of the tools that wait. */
export const WAIT_ARGUMENTS = {
  waitFor: WAIT_FOR,
  timeoutMs: z.int().min(0).max(MAX_TIMEOUT_MS).default(DEFAULT_TIMEOUT_MS),
  ...OUTPUT_ARGUMENTS,
};

/** The fields of `logs --json`, and the condition that ended the wait. */
export const RUN_RESULT_SCHEMA = z.object({
  id: z.string(),
  output: z.string(),
  nextOffset: z.number(),
  omittedBytes: z.number(),
  status: z.string(),
  exitCode: z.number().nullable(),
  activity: z.looseObject({}).nullable(),
  condition: z.string().nullable(),
});

/** The keywords that the tool list omits, since every byte of it is in each of an agent's prompts. */
const OMITTED_KEYWORDS = ["$schema", "minimum", "maximum", "propertyNames"];

function compactKeyword(key: string, value: unknown): unknown {
  if (OMITTED_KEYWORDS.includes(key)) return undefined;
  if (key === "additionalProperties" && !(value as { type?: string }).type) return undefined;
  const { anyOf } = value as { anyOf?: { type: string }[] };
  return anyOf ? { type: anyOf.map(({ type }) => type) } : value;
}

/** The arguments for which an empty string is a value. */
const TEXT_ARGUMENTS = ["command", "text", "pattern", "id"];

/** Removes the arguments that are null or empty, which is how some models omit an optional one. */
export function removeEmptyArguments(input: unknown): unknown {
  return Object.fromEntries(
    Object.entries(input ?? {}).filter(([name, value]) =>
      value !== null && (value !== "" || TEXT_ARGUMENTS.includes(name))
    ),
  );
}

/** Returns `schema` as a Standard Schema that validates in full after `preprocess`, and is listed in few bytes. */
export function toCompactSchema<Schema extends z.ZodType>(
  schema: Schema,
  preprocess = (value: unknown): unknown => value,
): Pick<Schema, "~standard"> {
  const toJsonSchema = (io: "input" | "output"): Record<string, unknown> => {
    const { required, ...jsonSchema } = JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io }), compactKeyword));
    return io === "input" ? { ...jsonSchema, required } : jsonSchema;
  };
  const jsonSchema = { input: () => toJsonSchema("input"), output: () => toJsonSchema("output") };
  const validate: z.ZodType["~standard"]["validate"] = (value) => schema["~standard"].validate(preprocess(value));
  return { "~standard": { ...schema["~standard"], jsonSchema, validate } };
}
