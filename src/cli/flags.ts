/**
 * Builders for the flags, positional parameters and help text of subcommands.
 *
 * @module
 */
import { RunwatchError } from "../model/errors.ts";
import { parseDuration } from "../text/units.ts";

/** Returns a subcommand's help text. Each of `examples` omits the leading `runwatch`. */
export function createCommandDocs(brief: string, ...examples: string[]): { brief: string; fullDescription: string } {
  return {
    brief,
    fullDescription: `${brief}.\n\nEXAMPLES\n${examples.map((example) => `  runwatch ${example}`).join("\n")}`,
  };
}

/** Defines a flag that takes no value. */
export function defineBooleanFlag(
  brief: string,
): { kind: "boolean"; brief: string; default: false; withNegated: false } {
  return { kind: "boolean", brief, default: false, withNegated: false };
}

interface ValueFlag<T> {
  kind: "parsed";
  placeholder: string;
  brief: string;
  optional: true;
  parse(input: string): T;
}

/** Defines an optional flag that takes a value. `parse` rejects one with a `RunwatchError` or a `SyntaxError`. */
export function defineValueFlag<T>(placeholder: string, brief: string, parse: (input: string) => T): ValueFlag<T> {
  return { kind: "parsed", placeholder, brief, optional: true, parse };
}

/** Defines a flag that takes a value and may be repeated. */
export function defineRepeatedFlag(placeholder: string, brief: string): ValueFlag<string> & { variadic: true } {
  return { ...defineValueFlag(placeholder, brief, String), variadic: true };
}

/** Parses a non-negative integer. */
export function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw new RunwatchError("usage", `"${text}" is not a count; use a non-negative integer such as 50.`);
}

/** Returns a case-insensitive parser that accepts one of `values`. */
export function createEnumParser<const T extends string>(...values: T[]): (text: string) => T {
  return (text) => {
    const value = values.find((candidate) => candidate === text.trim().toLowerCase());
    if (value) return value;
    throw new RunwatchError("usage", `"${text}" is not a valid value; use one of ${values.join(", ")}.`);
  };
}

/** The positional parameter for a run reference. */
export const RUN_PARAMETER = {
  placeholder: "ID",
  brief: "A run's name, its id, or an id prefix of at least 4 characters",
  parse: String,
  proposeCompletions: async (prefix: string): Promise<string[]> =>
    (await import("./complete_run_reference.ts")).completeRunReference(prefix),
};

/** The positional parameters of a subcommand that takes exactly one run. */
export const SINGLE_RUN_POSITIONAL = { kind: "tuple", parameters: [RUN_PARAMETER] } as const;

/** The positional parameters of a subcommand that takes any number of runs. */
export const MULTIPLE_RUNS_POSITIONAL = { kind: "array", parameter: RUN_PARAMETER } as const;

/** Parses a group's name. An empty one, as from an unset variable, must not select every run. */
export function parseGroup(text: string): string {
  if (text.trim()) return text.trim();
  throw new RunwatchError("usage", "The group is empty; pass a name such as ci.");
}

/** The flag that selects the runs of a group. */
export const GROUP_FLAG: ValueFlag<string> = defineValueFlag("GROUP", "Select the runs of this group", parseGroup);

/** The flag that sets the grace period of a stop. */
export const STOP_TIMEOUT_FLAG: ValueFlag<number> = defineValueFlag(
  "DURATION",
  "Send KILL after this duration (default: 10s)",
  parseDuration,
);

/** The flag that selects a remote registry. */
export const REGISTRY_FLAG: ValueFlag<string> = defineValueFlag(
  "URL",
  "Use this registry's runs (default: RUNWATCH_URL)",
  String,
);
