/** The bytes that a matcher reads. */
export interface MatchInput {
  data: Uint8Array;
  /** The index after the last byte. */
  limit: number;
  /** No byte follows `limit`, so no result is partial. */
  isFinal: boolean;
}

/** A range to replace with the mask of `key`. */
export interface CompleteMatch {
  isComplete: true;
  key: string;
  start: number;
  end: number;
  /** The index from which a scan finds the match again. */
  scanStart: number;
  /** The line feeds in the range are part of the secret, and do not merely wrap it. */
  isMultiline?: boolean;
}

/** A match that depends on bytes after the input's `limit`. */
export interface PartialMatch {
  isComplete: false;
  /** Where the mask would start, or the input's `limit` if it would start after it. */
  start: number;
  /** The bytes from `start` on reveal little of a secret, or are probably ordinary output. */
  isReleasable: boolean;
  /** The range that is masked whatever follows. A release replaces it, so `isReleasable` describes the bytes after it. */
  completedPart?: CompleteMatch;
}

/** The result of a matcher, which is undefined if there is no match. */
export type MatchResult = CompleteMatch | PartialMatch | undefined;
