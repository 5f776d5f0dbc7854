/**
 * An adopting supervisor must mask the secrets that the command received, but secrets are never stored. The run record
 * has a 16-bit hash of each instead, which is enough to reject a wrong value and too short to identify the right one.
 *
 * @module
 */
import type { AdoptableState } from "../model/backend_state.ts";
import type { SupervisedRun } from "../model/run.ts";
import { findSecrets, resolveExplicitEnv } from "../supervisor/command_spec.ts";
import type { CommandSpec } from "../supervisor/ipc/protocol.ts";
import { spawnDetachedSupervisor, type SpawnedSupervisor, type SupervisorSpawner } from "../supervisor/launch.ts";
import { toBytes } from "../text/bytes.ts";
import { findSecrets as findSourceSecrets, resolveSecret } from "../text/masking/find_secrets.ts";
import { getVariableName, parseSecretKey, type Secrets } from "../text/masking/secrets.ts";

async function computeSecretFingerprint(runId: string, value: string): Promise<number> {
  const digest = await crypto.subtle.digest("SHA-256", new Uint8Array(toBytes(runId + value.trim())));
  return new DataView(digest).getUint16(0);
}

/**
 * Returns the secrets that can reach a command that inherits no variable: those in its arguments, variables and
 * container options. `includeNamed` adds those named with `--secret`, which the command may read from elsewhere.
 */
export function findReachableSecrets(
  commandSpec: CommandSpec,
  callerEnv: Record<string, string>,
  { includeNamed }: { includeNamed: boolean },
): Secrets {
  if ("noMask" in commandSpec && commandSpec.noMask) return {};
  const { argv, secrets: names, options: { dockerArgs = [], volumes = [] } } = commandSpec;
  const assignments = Object.entries(resolveExplicitEnv(commandSpec, callerEnv)).map((entry) => entry.join("="));
  const sentText = [...argv, ...assignments, ...dockerArgs, ...volumes].join(" ");
  const isReachable = ([key, value]: [string, string]): boolean =>
    sentText.includes((parseSecretKey(key).context ?? "") + value.trim()) || (includeNamed && names.includes(key));
  return Object.fromEntries(Object.entries(findSecrets(commandSpec, callerEnv)).filter(isReachable));
}

/** Starts a detached supervisor, and returns the fingerprints of the reachable secrets as the backend state. */
export async function spawnAdoptableSupervisor(
  ...[argv, env, request]: Parameters<SupervisorSpawner>
): Promise<SpawnedSupervisor & { backendState: AdoptableState }> {
  const secrets = findReachableSecrets(request.commandSpec, request.callerEnv, { includeNamed: true });
  const supervisor = await spawnDetachedSupervisor(argv, env, request);
  const secretFingerprints: Record<string, number> = {};
  for (const [key, value] of Object.entries(secrets)) {
    secretFingerprints[key] = await computeSecretFingerprint(request.id, value);
  }
  return { ...supervisor, backendState: { secretFingerprints, missingSecrets: [] } };
}

/**
 * Returns the secrets to mask in the rest of the run's output: the values in `sources` that match its fingerprints, and
 * any other secret in `sources`. `missing` lists the variables of the fingerprints without a match.
 */
export async function recoverSecrets(
  run: SupervisedRun,
  sources: Secrets[],
): Promise<{ secrets: Secrets; missing: string[] }> {
  const { backendState } = run.local;
  const fingerprints = "secretFingerprints" in backendState ? backendState.secretFingerprints : undefined;
  const recovered: Record<string, string> = {}, missing = new Set<string>();
  for (const [key, fingerprint] of Object.entries(fingerprints ?? {})) {
    for (const value of sources.flatMap((source) => [resolveSecret(key, source), source[getVariableName(key)]])) {
      if (value !== undefined && await computeSecretFingerprint(run.id, value) === fingerprint) recovered[key] = value;
    }
    if (!(key in recovered)) missing.add(getVariableName(key));
  }
  const otherSecrets = sources.flatMap((env) => Object.entries(findSourceSecrets({ env })))
    .filter(([, value]) => value.isWellFormed() && !Object.values(recovered).includes(value));
  return { secrets: { ...Object.fromEntries(otherSecrets), ...recovered }, missing: [...missing] };
}
