import type { IdleLimits, Run, SupervisedRun } from "../model/run.ts";
import type { TypedInput } from "../model/typed_input.ts";
import type { MessageBus } from "../store/message_bus.ts";
import type { Store } from "../store/store.ts";
import type { Emulator } from "../terminal/emulator.ts";
import type { VerifyJwt } from "./access/jwt.ts";
import type { Quotas } from "./access/quota.ts";
import type { StorageLimitOptions, StorageLimits } from "./access/storage_limits.ts";
import type { FeedManager } from "./feed/feed_manager.ts";
import type { InputAudit } from "./input/input_audit.ts";
import type { InputRouter } from "./input/input_router.ts";
import type { RegistryMetrics } from "./metrics.ts";
import type { LineIndex } from "./text/line_index.ts";
import type { RunCache } from "./text/run_cache.ts";
import type { ScreenReplay } from "./text/screen_replay.ts";

/** Operations on the runs that a supervisor on this machine owns. */
export interface SupervisedRunActions {
  /** Resolves once every process of `run` has exited. `timeoutMs` is the delay between SIGTERM and SIGKILL. */
  stopRun(run: SupervisedRun, timeoutMs: number): Promise<unknown>;
  removeRun(run: Run): Promise<void>;
  /** Types into `run`, and resolves to the log offset before the write. */
  sendInput(run: SupervisedRun, input: TypedInput): Promise<number>;
  /** Returns the screen of `run`, from the checkpoint that its supervisor keeps. */
  replayScreen(run: Run): Promise<Emulator>;
}

/** The configuration of a registry. */
export interface RegistryServerOptions extends StorageLimitOptions {
  store: Store;
  localRuns?: SupervisedRunActions;
  /** Carries input to the other registry processes of `store`. If undefined, the registry does not allow input. */
  inputBus?: MessageBus;
  /** If undefined, JWTs are rejected. */
  verifyJwt?: VerifyJwt;
  /** The limits of runs that register without a lease. */
  idleLimits: IdleLimits;
  /** The external URL of the registry, without `/v1`. Default: the origin of each request. */
  publicUrl?: string;
  /** The host names allowed in the `Host` header, in addition to `localhost` and IP addresses. */
  allowedHosts: string[];
  /** The origins allowed to send cross-origin requests. */
  allowedOrigins: string[];
  /** Logs an error whose cause is not sent to any client. */
  logError(error: unknown): void;
}

/** The configuration and runtime state that route handlers share. */
export interface RegistryContext extends RegistryServerOptions {
  feeds: FeedManager;
  /** Undefined unless the registry allows input. */
  inputRouter?: InputRouter;
  inputAudit: InputAudit;
  quotas: Quotas;
  storageLimits: StorageLimits;
  metrics: RegistryMetrics;
  lineIndexes: RunCache<LineIndex>;
  screens: RunCache<ScreenReplay>;
  /** One function for each pending long poll, which completes it immediately. */
  pollCancellers: Set<() => void>;
  /** True once shutdown has started. */
  isDraining: boolean;
}
