import type { CredentialReply, InputRequest } from "../../model/wire.ts";
import type { RegistryOptions } from "../../client/registry_client.ts";
import type { RelayAddress } from "../../client/relay_client.ts";
import type { TextClient } from "../../client/text_client.ts";
import type { LineLinks } from "../log/log_view.ts";

/** The requests of a run view. The page sends them to the registry, and `<run-watch>` to a relay. */
export interface RunViewApi {
  session: string;
  address: RegistryOptions | RelayAddress;
  text: TextClient;
  /** Requests the whole log. */
  fetchLog(): Promise<Response>;
  /** Stops the run unless an attempt after `attempt` has started. Undefined if the user lacks the permission. */
  stopRun?(attempt: number): Promise<unknown>;
  /** Undefined if the user lacks permission to type. */
  sendInput?(request: InputRequest): Promise<unknown>;
  /** Undefined if the user lacks permission to share the run. */
  createShareLink?(ttlMs: number): Promise<CredentialReply>;
  /** Returns the URL of the view of run `id`. Undefined if other runs have no view. */
  getRunUrl?(id: string): string;
  /** Undefined if the view has no address of its own. */
  lineLinks?: LineLinks;
}
