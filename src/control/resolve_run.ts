import { RunwatchError } from "../model/errors.ts";
import { OWNER_ORG } from "../model/run.ts";
import { createUnknownRunError } from "../store/state/run_table.ts";

/** The queries of the store's `RunLookup`, for any representation `T` of a run. An undefined `org` matches every org. */
export interface ReferenceLookup<T> {
  get(id: string): T | undefined | Promise<T | undefined>;
  /** Returns the newest live run named `name`, or the newest run of that name if none is live. */
  findByName(name: string, org?: string): T | undefined | Promise<T | undefined>;
  listByIdPrefix(idPrefix: string, limit: number): T[] | Promise<T[]>;
}

/** Options of {@linkcode resolveRun}. */
export interface ResolveRunOptions {
  /** The org whose names take precedence. Default: the owner's. */
  org?: string;
  /** If false, only a full id or a name matches. Default: true. */
  allowIdPrefix?: boolean;
}

const ID_PREFIX_PATTERN = /^[\da-f-]{4,36}$/;
const ID_LENGTH = 36;

/** The most ids that the error for an ambiguous prefix lists. */
const MAX_PREFIX_MATCHES = 4;

/**
 * Resolves `reference` to a run, or to undefined if none matches. It is tried in this order as:
 *
 * 1. a full id;
 * 2. a name in `org`;
 * 3. a unique id prefix of at least 4 characters;
 * 4. a name in another org. This is last because that org's clients choose it, and must not shadow the caller's runs.
 *
 * @throws {RunwatchError} `refused`, if the id prefix matches several runs.
 */
export async function findRun<T extends { id: string }>(
  lookup: ReferenceLookup<T>,
  reference: string,
  { org = OWNER_ORG, allowIdPrefix = true }: ResolveRunOptions = {},
): Promise<T | undefined> {
  const idPrefix = reference.trim().toLowerCase();
  if (idPrefix === "") return undefined;
  const isIdPrefix = ID_PREFIX_PATTERN.test(idPrefix);
  const names = new Set([reference, reference.trim()]);

  let run: T | undefined = isIdPrefix && idPrefix.length === ID_LENGTH ? await lookup.get(idPrefix) : undefined;
  for (const name of names) run ??= await lookup.findByName(name, org);
  if (!run && isIdPrefix && allowIdPrefix) {
    const matches = await lookup.listByIdPrefix(idPrefix, MAX_PREFIX_MATCHES);
    if (matches.length > 1) {
      const ids = matches.map(({ id }) => id).join(" and ");
      throw new RunwatchError(
        "refused",
        `The id prefix "${reference}" is ambiguous: it matches ${ids}; use a longer one.`,
      );
    }
    run = matches[0];
  }
  for (const name of names) run ??= await lookup.findByName(name);
  return run;
}

/**
 * Like {@linkcode findRun}, for a run that must exist.
 *
 * @throws {RunwatchError} `not-found` if no run matches, `refused` if the id prefix matches several.
 */
export async function resolveRun<T extends { id: string }>(
  lookup: ReferenceLookup<T>,
  reference: string,
  options?: ResolveRunOptions,
): Promise<T> {
  const run = await findRun(lookup, reference, options);
  if (!run) throw createUnknownRunError(reference);
  return run;
}
