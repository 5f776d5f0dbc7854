import type { ControlContext } from "./control_context.ts";
import { LocalRunClient } from "./local/local_run_client.ts";
import { getRegistryConfig } from "./registry_config.ts";
import type { RunClient } from "./run_client.ts";

/**
 * Opens the registry that `registryUrl` or `RUNWATCH_URL` selects, or else the state directory. With `RUNWATCH_URL`
 * alone, a full id also resolves to a local run that the registry cannot return, as in an outage or after `--into`.
 *
 * @throws {RunwatchError} `usage`, for a malformed URL or a missing `RUNWATCH_TOKEN`.
 */
export async function openRunClient(context: ControlContext, registryUrl?: string): Promise<RunClient> {
  const registry = getRegistryConfig(registryUrl, context.environment);
  if (!registry) return new LocalRunClient(context);
  const { RemoteRunClient } = await import("./remote/remote_run_client.ts");
  return new RemoteRunClient(registry, registryUrl === undefined ? new LocalRunClient(context) : undefined);
}
