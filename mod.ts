/**
 * Makes a chat's long tool calls watchable: live output, Stop, and a record that persists after the page is closed.
 *
 * {@linkcode createWatch} creates a run on a registry and uploads its output, {@linkcode follow} reads a run, and
 * {@linkcode createRelay} lets a browser read one without the registry's token. All three use web standards only.
 *
 * @example
 * ```ts
 * import { createWatch } from "@runwatch/runwatch";
 *
 * // If the token is unset or the registry is unavailable, the run is unwatched and these calls have no effect.
 * const watch = createWatch({ baseUrl: "http://127.0.0.1:7433/v1", token: undefined });
 * const run = await watch("sandbox-1", { id: "call_1", stepId: "step_1" }, "npm test");
 * run.step("install");
 * run.write("added 12 packages\n");
 * await run.done("done");
 * ```
 *
 * @module
 */
export { createWatch, type Watch, type WatchOptions } from "./src/watch/create_watch.ts";
export type { RunHandle } from "./src/watch/run_handle.ts";
export type { FinalStatus as Verdict, RunResult } from "./src/watch/run_result.ts";
export {
  type AgUiEvent,
  type Announce,
  type Announcement,
  announceToAgUi,
  announceToAiSdk,
  announceToMcp,
  type McpProgress,
  type McpRequest,
  type RunLink,
  type StepTarget,
  type ToolCall,
} from "./src/watch/announce.ts";
export { follow, type FollowOptions } from "./src/client/follow.ts";
export type { Update, UpdateBase } from "./src/client/update.ts";
export { createRelay, type RelayCredential, type RelayOptions } from "./src/watch/relay/create_relay.ts";
export type { RelayAccess } from "./src/watch/relay/routes.ts";
export type { RelayAddress } from "./src/client/relay_client.ts";
export type { RegistryOptions } from "./src/client/registry_client.ts";
export { type FailureKind, RegistryError } from "./src/client/registry_error.ts";
export type { Logger } from "./src/watch/logger.ts";
export type { Activity } from "./src/model/activity.ts";
export type { AttemptInfo, RunInfo, RunStatus } from "./src/client/run_info.ts";
