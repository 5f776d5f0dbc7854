import { RunwatchError } from "../model/errors.ts";
import {
  formatMaskedText,
  type MaskedText,
  maskText,
  throwMissingSecretError,
  unmaskText,
} from "../model/masked_text.ts";
import { findSecrets as findSourceSecrets } from "../text/masking/find_secrets.ts";
import { getVariableName, isLiteralSecret, parseSecretKey, type Secrets } from "../text/masking/secrets.ts";
import type { BackendOptions, StoredCommandSpec, SupervisedRun } from "../model/run.ts";
import { formatCommandLine } from "../text/shell.ts";
import type { CommandSpec } from "./ipc/protocol.ts";

/** Returns the variables given with `-e`, with null values resolved from `callerEnv`. */
export function resolveExplicitEnv(
  commandSpec: CommandSpec,
  callerEnv: Record<string, string>,
): Record<string, string> {
  const entries = Object.entries(commandSpec.env).map(([name, value]) => [name, value ?? callerEnv[name]]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Returns the values to mask: those in the command's environment, on its command line and in its options. */
export function findSecrets(commandSpec: CommandSpec, callerEnv: Record<string, string>): Secrets {
  const explicitEnv = resolveExplicitEnv(commandSpec, callerEnv);
  // An inherited value that `-e` overrides is still a secret. Its key is not a valid variable name.
  const inheritedEnv = Object.entries(callerEnv)
    .map(([name, value]) => [(explicitEnv[name] ?? value) === value ? name : `${name} (inherited)`, value]);
  const { argv, notify, options: { dockerArgs = [], sshArgs = [] } } = commandSpec;
  const secrets = findSourceSecrets({
    env: { ...Object.fromEntries(inheritedEnv), ...explicitEnv },
    argv,
    otherCommands: [dockerArgs, sshArgs, notify ? [notify] : []],
    names: commandSpec.secrets.flatMap((name) => [name, `${name} (inherited)`]),
  });
  const [invalidKey] = Object.entries(secrets).find(([, value]) => !value.isWellFormed()) ?? [];
  if (invalidKey) {
    throw new RunwatchError(
      "refused",
      `The secret ${getVariableName(invalidKey)} cannot be masked: its value is not valid UTF-8; encode or unset it.`,
    );
  }
  return secrets;
}

function mapOptions<From, To>(options: BackendOptions<From>, mapText: (text: From) => To): BackendOptions<To> {
  const { volumes, dockerArgs, sshArgs } = options;
  return {
    ...options,
    volumes: volumes?.map(mapText),
    dockerArgs: dockerArgs?.map(mapText),
    sshArgs: sshArgs?.map(mapText),
  };
}

function mapActivityOptions<From, To>(
  { waitingOn, notify }: { waitingOn?: From; notify?: From },
  mapText: (text: From) => To,
): { waitingOn: To | undefined; notify: To | undefined } {
  const mapOptional = (text?: From): To | undefined => text === undefined ? undefined : mapText(text);
  return { waitingOn: mapOptional(waitingOn), notify: mapOptional(notify) };
}

function mapEnv<From, To>(
  env: Record<string, From | null>,
  mapText: (text: From, name: string) => To,
): Record<string, To | null> {
  return Object.fromEntries(
    Object.entries(env).map(([name, value]) => [name, value === null ? null : mapText(value, name)]),
  );
}

/** Masks each of `argv`. A short secret is recognized by the arguments before it, as in `--password abc`. */
function maskArguments(argv: string[], secrets: Secrets): MaskedText[] {
  return argv.map((text, index) => maskText(text, secrets, `${argv.slice(Math.max(0, index - 2), index).join(" ")} `));
}

/** Converts a command spec to its stored form, with `secrets` masked. */
export function toStoredCommandSpec(
  { cwd: _cwd, terminal: _terminal, ...commandSpec }: CommandSpec,
  secrets: Secrets,
): StoredCommandSpec {
  const maskValue = (text: string): MaskedText => maskText(text, secrets);
  return {
    ...commandSpec,
    argv: maskArguments(commandSpec.argv, secrets),
    env: mapEnv(commandSpec.env, (value, name) => maskText(value, secrets, `${name}=`)),
    options: mapOptions(commandSpec.options, maskValue),
    ...mapActivityOptions(commandSpec, maskValue),
  };
}

/** Formats the stored argv as a shell command line. */
export function formatStoredCommand(storedSpec: StoredCommandSpec): string {
  return formatCommandLine(storedSpec.argv.map(formatMaskedText)).toWellFormed();
}

/**
 * Rebuilds the command spec of `run`, with its secrets from `env`. `argv` replaces the stored command.
 * `getPlaceholder` supplies the secrets that `env` lacks.
 *
 * @throws {RunwatchError} `refused`, naming a required variable that `env` lacks.
 */
export function restoreCommandSpec(
  run: SupervisedRun,
  env: Record<string, string>,
  argv?: string[],
  getPlaceholder?: (key: string) => string,
): CommandSpec {
  const storedSpec = run.local.commandSpec;
  for (const [name, value] of Object.entries(storedSpec.env)) {
    if (value !== null || env[name] !== undefined) continue;
    throw new RunwatchError(
      "refused",
      `Cannot resume the run: it requires ${name} from the caller's environment; set that variable and retry.`,
    );
  }
  // A value that replaces a mask is a secret regardless of its length.
  const secrets = new Set(storedSpec.secrets);
  const unmaskValue = (text: MaskedText, remedy?: string): string => {
    for (const part of text) {
      if (typeof part !== "string" && !parseSecretKey(part.secret).origin) secrets.add(part.secret);
    }
    return unmaskText(text, env, getPlaceholder ?? ((key) => throwMissingSecretError(key, remedy)));
  };
  const unmaskVariable = (text: MaskedText, name: string): string => {
    const hasLiteralSecret = text.some((part) => typeof part !== "string" && isLiteralSecret(part.secret));
    return (hasLiteralSecret && env[name]) || unmaskValue(text, `set the variable ${name} and retry`);
  };
  const commandRemedy = `supply the command again with "runwatch resume ${run.id} -- CMD"`;
  return {
    ...storedSpec,
    cwd: run.cwd,
    terminal: run.terminal,
    argv: argv ?? storedSpec.argv.map((text) => unmaskValue(text, commandRemedy)),
    env: mapEnv(storedSpec.env, unmaskVariable),
    options: mapOptions(storedSpec.options, (text) => unmaskValue(text)),
    ...mapActivityOptions(storedSpec, unmaskValue),
    secrets: [...secrets],
  };
}
