import { findCommandLineSecrets } from "./command_line_secrets.ts";
import { findEmbeddedSecrets } from "./embedded_secrets.ts";
import { getMaskingScope } from "./secret_rules.ts";
import { formatSecretKey, getVariableName, parseSecretKey, type Secrets } from "./secrets.ts";

/** The inputs of {@linkcode findSecrets}. */
export interface SecretSources {
  env?: Readonly<Record<string, string | undefined>>;
  /** A program and its arguments, or a shell script. */
  argv?: readonly string[];
  /** Further argument lists, such as a backend's options. */
  otherCommands?: readonly (readonly string[])[];
  /** Variables of `env` that are secret whatever their names and values. */
  names?: readonly string[];
}

/** Returns the secrets of an environment and a command line. */
export function findSecrets({ env = {}, argv = [], otherCommands = [], names = [] }: SecretSources): Secrets {
  const secrets: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (!value) continue;
    const scope = names.includes(name) ? "everywhere" : getMaskingScope(name, value);
    if (scope) {
      secrets[scope === "everywhere" ? name : formatSecretKey({ name, origin: "var", context: `${name}=` })] = value;
    }
    findEmbeddedSecrets(value).forEach(({ value, context }, index) => {
      secrets[formatSecretKey({ name, origin: "url", ordinal: index + 1, context })] = value;
    });
  }
  // A variable takes precedence, because `resume` can restore its value.
  const knownValues = Object.entries(secrets).filter(([key]) => !parseSecretKey(key).context);
  [argv, ...otherCommands].flatMap(findCommandLineSecrets).forEach(({ name, value, context }, index) => {
    if (knownValues.some(([, knownValue]) => knownValue.trim() === value)) return;
    secrets[formatSecretKey({ name, origin: "arg", ordinal: index + 1, context })] = value;
  });
  return secrets;
}

/** Returns the value that the variables in `env` supply for the secret `key`. None supplies a command-line value. */
export function resolveSecret(key: string, env: Secrets): string | undefined {
  const { origin, ordinal = 1 } = parseSecretKey(key);
  if (!origin || env[key]) return env[key];
  const value = env[getVariableName(key)];
  if (origin === "url") return findEmbeddedSecrets(value ?? "")[ordinal - 1]?.value;
  return origin === "var" ? value : undefined;
}
