import { HanzoAdapter } from "./hanzo_adapter.ts";
import type { RegistryClient } from "./registry_client.ts";
import { RunwatchAdapter } from "./runwatch_adapter.ts";
import type { SessionAdapter, SessionReference } from "./session_adapter.ts";

/** Creates the adapter for the registry that returned `session`, from `createSession` or `getSession`. */
export function createSessionAdapter(client: RegistryClient, session: SessionReference): SessionAdapter {
  return session.run ? new RunwatchAdapter(client, session.id) : new HanzoAdapter(client, session);
}
