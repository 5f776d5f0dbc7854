/**
 * Typed JSON text. Event payloads are stored as JSON text, and replies embed them without parsing. The type parameter
 * lets the compiler check such a reply against its schema.
 *
 * The functions concatenate with `+`. `Array.join` copies its elements, which is quadratic in the depth of a tree.
 *
 * @module
 */
import type { HttpReply } from "./http_reply.ts";

/** The JSON serialization of a value of type `T`. */
export class JsonText<T> {
  /** Exists only at compile time. */
  declare readonly valueType: T;
  readonly text: string;

  /** The caller guarantees that `text` parses to a `T`. */
  constructor(text: string) {
    this.text = text;
  }
}

type Parsed<Value> = Value extends JsonText<infer T> ? T : Value;

/** Serializes `properties`. A direct property that is a {@linkcode JsonText} is embedded verbatim. */
export function serializeObject<T extends object>(properties: T): JsonText<{ [Key in keyof T]: Parsed<T[Key]> }> {
  let text = "";
  for (const [key, value] of Object.entries(properties)) {
    if (value !== undefined) text += `${text && ","}${JSON.stringify(key)}:${serializeValue(value)}`;
  }
  return new JsonText(`{${text}}`);
}

/** Serializes an array of serialized `elements`. */
export function serializeArray<T>(elements: JsonText<T>[]): JsonText<T[]> {
  let text = "";
  for (const element of elements) text += `${text && ","}${element.text}`;
  return new JsonText(`[${text}]`);
}

/** Creates an `application/json` reply. `body` is a plain value or a {@linkcode JsonText}. */
export function createJsonReply(body: unknown, status = 200): HttpReply {
  return { status, headers: { "Content-Type": "application/json" }, body: serializeValue(body) };
}

function serializeValue(value: unknown): string {
  return value instanceof JsonText ? value.text : JSON.stringify(value);
}
