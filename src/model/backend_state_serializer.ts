/**
 * Maps a backend's state to and from format 1, which stores every value as a string. The stored keys never change.
 *
 * @module
 */
import type { BackendState, BackendStates } from "./backend_state.ts";

/** The stored form of a backend's state. */
export type StoredBackendState = Record<string, string>;

interface Codec<Value> {
  encodeValue(value: Value): string;
  decodeValue(text: string): Value;
}

type FieldMapping<Value> = [storedKey: string, codec: Codec<Value>];

const STRING: Codec<string> = { encodeValue: String, decodeValue: String };
const NULLABLE_STRING: Codec<string | null> = {
  encodeValue: (value) => value ?? "",
  decodeValue: (text) => text || null,
};
const BOOLEAN: Codec<boolean> = { encodeValue: (value) => value ? "true" : "", decodeValue: Boolean };
const NUMBER: Codec<number> = { encodeValue: String, decodeValue: Number };
const JSON_VALUE = { encodeValue: JSON.stringify, decodeValue: JSON.parse };
const STRING_LIST: Codec<string[]> = {
  encodeValue: (items) => items.map((item) => ` ${item}`).join(""),
  decodeValue: (text) => text.split(" ").filter(Boolean),
};

const FIELD_MAPPINGS: {
  [Name in keyof BackendStates]: {
    [Field in keyof BackendStates[Name]]-?: FieldMapping<Exclude<BackendStates[Name][Field], undefined>>;
  };
} = {
  pty: {},
  tmux: { socketPath: ["socket", STRING] },
  screen: { socketDirectory: ["folder", NULLABLE_STRING], sessionId: ["sty", STRING] },
  docker: {
    secretFingerprints: ["secretMarks", JSON_VALUE],
    missingSecrets: ["missingSecrets", STRING_LIST],
    engineEnv: ["engine", JSON_VALUE],
    containerId: ["container", NULLABLE_STRING],
    hasPipedStdin: ["piped", BOOLEAN],
    mayHaveFilter: ["mayHaveFilter", BOOLEAN],
    snapshotImageIds: ["snapshots", STRING_LIST],
    attempt: ["attempt", NUMBER],
    logSince: ["since", NULLABLE_STRING],
    previousStartedAt: ["startedBefore", STRING],
  },
  ssh: {
    secretFingerprints: ["secretMarks", JSON_VALUE],
    missingSecrets: ["missingSecrets", STRING_LIST],
    hasRemoteDirectory: ["kept", BOOLEAN],
  },
};

function listFieldMappings(backend: keyof BackendStates): [field: string, mapping: FieldMapping<unknown>][] {
  return Object.entries(FIELD_MAPPINGS[backend]);
}

/** Returns the stored form of `state`, which belongs to `backend`. Undefined fields are omitted. */
export function toStoredBackendState(backend: keyof BackendStates, state: BackendState): StoredBackendState {
  const stored: StoredBackendState = {};
  for (const [field, [storedKey, codec]] of listFieldMappings(backend)) {
    const value = (state as Record<string, unknown>)[field];
    if (value !== undefined) stored[storedKey] = codec.encodeValue(value);
  }
  return stored;
}

/** Inverts {@linkcode toStoredBackendState}. */
export function fromStoredBackendState(backend: keyof BackendStates, stored: StoredBackendState): BackendState {
  const state: Record<string, unknown> = {};
  for (const [field, [storedKey, codec]] of listFieldMappings(backend)) {
    if (storedKey in stored) state[field] = codec.decodeValue(stored[storedKey]);
  }
  return state;
}
