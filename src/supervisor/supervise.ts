import { toBytes } from "../text/bytes.ts";
import { sleep, startTimer, withTimeout } from "../os/timers.ts";
import { getErrorMessage, RunwatchError } from "../model/errors.ts";
import { maskString } from "../text/masking/masker.ts";
import type { Secrets } from "../text/masking/secrets.ts";
import type { Outcome } from "../model/run.ts";
import { applyTransition } from "../model/transition.ts";
import type { Database } from "../store/state/database.ts";
import { ActivityMonitor } from "./activity/activity_monitor.ts";
import { getAttemptAgeMs } from "./attempt_age.ts";
import type { IpcChannel } from "./ipc/channel.ts";
import { serveControlSocket, toFailureMessage } from "./ipc/control_server.ts";
import type { ExitResult, Job, JobContext } from "./job.ts";
import { LauncherConnection } from "./ipc/launcher_connection.ts";
import { KILL_SIGNAL, NOTIFY_HOOK_VARIABLE, STOP_SIGNAL } from "./process_tree.ts";
import { DEFAULT_STOP_TIMEOUT_MS, PROTOCOL_VERSION, type StartMessage } from "./ipc/protocol.ts";
import { resolveExplicitEnv } from "./command_spec.ts";
import { DISCARDING_RECORDER, Recorder } from "./recording/recorder.ts";
import { connectToSocket, createVersionMismatchError } from "./ipc/socket.ts";
import { COMMIT_TIMEOUT_MS } from "./run_record_writer.ts";
import { StopCoordinator } from "./stop_coordinator.ts";
import { acquireRunResources, type SupervisorResources } from "./supervisor_resources.ts";
import { logSupervisorError } from "./error_log.ts";
import { scheduleGarbageCollection } from "./garbage_collection.ts";
import { ViewerSet } from "./viewing/viewer_set.ts";

/** The parts of a supervisor that depend on the backend and on the command-line syntax. */
export interface SupervisorHooks {
  startJob(context: JobContext): Promise<Job>;
  /** The supervisor runs in a tmux or screen pane, and displays the run there. */
  inMultiplexerPane?: boolean;
  /** Returns text to append to the log when the attempt has ended. */
  formatTrailer?(outcome: Outcome): string;
}

/** Entry point of a supervisor. Receives the start message from `socketPath`, and returns when the attempt ends. */
export async function runSupervisor(
  socketPath: string,
  loadHooks: (startMessage: StartMessage) => Promise<SupervisorHooks>,
  warmUp?: (stateDirectory: string) => Promise<Database>,
): Promise<void> {
  // Undefined until the secrets to mask are known.
  let logError: ((error: unknown) => void) | undefined;
  // An uncaught error, such as one in a viewer's handler, must not terminate the supervisor.
  const handleUncaughtError = (event: Event, error: unknown): void => {
    event.preventDefault();
    logError?.(error);
  };
  addEventListener("error", (event) => handleUncaughtError(event, event.error));
  addEventListener("unhandledrejection", (event) => handleUncaughtError(event, event.reason));

  let launcher = await connectToSocket(socketPath), startMessage = await launcher?.receive();
  let database: Database | undefined;
  if (startMessage?.op === "standby") {
    using standbyChannel = launcher!;
    // If the cause of an error persists, the launch reports it.
    database = await warmUp?.(startMessage.stateDirectory).catch(() => undefined);
    const launch = await standbyChannel.receiveMessage("launch");
    launcher = launch && await connectToSocket(launch.socketPath);
    startMessage = await launcher?.receive();
  }
  if (!launcher || startMessage?.op !== "start") return;
  try {
    if (startMessage.version !== PROTOCOL_VERSION) throw createVersionMismatchError(startMessage.version);
    const hooks = await loadHooks(startMessage);
    const resources = await acquireRunResources(startMessage, database);
    // After an adoption the caller's token is not among the attempt's secrets.
    const token = startMessage.callerEnv.RUNWATCH_TOKEN;
    const secrets = token ? { ...resources.secrets, "registry token": token } : resources.secrets;
    logError = (error) => logSupervisorError(resources.runDirectory, secrets, error);
    await runAttempt(startMessage, hooks, launcher, resources);
  } catch (error) {
    logError?.(error);
    await launcher.send(toFailureMessage(error));
  }
}

async function runAttempt(
  startMessage: StartMessage,
  hooks: SupervisorHooks,
  launcher: IpcChannel,
  resources: SupervisorResources,
): Promise<void> {
  const { commandSpec, foreground } = startMessage;
  const { runDirectory, recordWriter } = resources;
  const attemptStartTime = performance.now() - (startMessage.adopt ? getAttemptAgeMs(recordWriter.run) : 0);
  const jobStarted = Promise.withResolvers<Job | undefined>(), finished = Promise.withResolvers<Outcome>();
  const stopCoordinator = new StopCoordinator(jobStarted.promise);
  Deno.addSignalListener(STOP_SIGNAL, () => stopCoordinator.stopJob(DEFAULT_STOP_TIMEOUT_MS));
  Deno.addSignalListener(KILL_SIGNAL, () => stopCoordinator.stopJob(0));
  const recorder = new Recorder(runDirectory, recordWriter.run, resources.secrets);
  const viewers = new ViewerSet(runDirectory, recordWriter, recorder);
  viewers.launcherAnswersQueries = foreground?.interactive ?? false;
  for (const name of ["SIGHUP", "SIGINT"] as const) Deno.addSignalListener(name, () => viewers.job?.sendSignal(name));
  const launcherConnection = foreground && new LauncherConnection(launcher, stopCoordinator);
  const activityMonitor = new ActivityMonitor({
    runDirectory,
    recordWriter,
    recorder,
    screen: viewers.screen,
    isAdoption: startMessage.adopt,
    waitingOn: commandSpec.waitingOn,
    maskSecrets: (text) => maskString(text, resources.secrets),
  });
  serveControlSocket(resources.listener, {
    activityMonitor,
    recorder,
    recordWriter,
    viewers,
    stopCoordinator,
    finished: finished.promise,
  });
  const pane = hooks.inMultiplexerPane
    ? await (await import("./viewing/multiplexer_pane.ts")).openPaneView(runDirectory, recordWriter.run)
    : undefined;

  const callerEnv = { ...startMessage.callerEnv };
  if (commandSpec.forwarding) delete callerEnv.RUNWATCH_TOKEN;
  // A notify command may resume its own run, whose processes must then count as the run's again.
  delete callerEnv[NOTIFY_HOOK_VARIABLE];
  const notifyCommand = commandSpec.notify ?? callerEnv.RUNWATCH_NOTIFY;
  const notifier = notifyCommand
    ? new (await import("./activity/notifier.ts")).Notifier(notifyCommand, callerEnv, recordWriter, activityMonitor)
    : undefined;
  const missingSecrets = startMessage.masking?.missing.join(", ");
  if (startMessage.masking) {
    const { backendState } = recordWriter.run.local;
    recordWriter.updateLocal({ backendState: { ...backendState, missingSecrets: startMessage.masking.missing } });
  }
  let job: Job | undefined, startError: unknown;
  try {
    job = viewers.job = await hooks.startJob({
      run: recordWriter.run,
      runDirectory,
      commandSpec: { ...commandSpec, terminal: viewers.screen?.size ?? null },
      callerEnv,
      callerAttributes: startMessage.callerAttributes,
      commandEnv: { ...resolveExplicitEnv(commandSpec, startMessage.callerEnv), RUNWATCH_RUN_ID: startMessage.id },
      foreground,
      recorder: missingSecrets ? DISCARDING_RECORDER : recorder,
      recordOutput: (bytes, stream = "stdout") => {
        if (missingSecrets) return undefined;
        const backpressure = launcherConnection?.sendOutput(bytes, stream);
        activityMonitor.scanOutput(bytes);
        recorder.recordOutput(bytes, stream);
        viewers.sendPendingEcho();
        scheduleGarbageCollection(bytes.length);
        return backpressure;
      },
      getBackendState: () => recordWriter.run.local.backendState,
      saveBackendState: (fields) =>
        recordWriter.updateLocal({ backendState: { ...recordWriter.run.local.backendState, ...fields } }),
    });
  } catch (error) {
    // A failed adoption must not end the attempt, because the command may still be running.
    if (startMessage.adopt) throw error;
    startError = error;
  }
  if (job) activityMonitor.monitorJob(job);
  jobStarted.resolve(job);
  const processStored = job?.process && recordWriter.updateLocal({ process: job.process });
  const forwarder = commandSpec.forwarding && new (await import("./forwarding/log_forwarder.ts")).LogForwarder({
    runDirectory,
    recordWriter,
    recorder,
    stopCoordinator,
    inputContext: { recorder, viewers, activityMonitor, recordWriter },
    token: startMessage.callerEnv.RUNWATCH_TOKEN,
    finished: finished.promise,
  });

  const startReported = (async (): Promise<void> => {
    if (!job) return;
    if (job.hasAlreadyExited) await finished.promise;
    // The caller may query the run as soon as it receives `started`, locally or on the registry.
    if (!foreground) await withTimeout(COMMIT_TIMEOUT_MS, Promise.all([processStored, forwarder?.opened]));
    await launcher.send({ op: "started", wantsInput: job.writeInput !== undefined, warning: forwarder?.warning });
  })();
  if (job) launcherConnection?.handleFrames(job, foreground!, viewers, recordWriter, stopCoordinator);
  if (startMessage.stopsWithLauncher) launcher.receive().then(() => stopCoordinator.stopJob(DEFAULT_STOP_TIMEOUT_MS));
  if (commandSpec.timeoutMs !== undefined) {
    startTimer(
      attemptStartTime + commandSpec.timeoutMs - performance.now(),
      () => stopCoordinator.stopJob(DEFAULT_STOP_TIMEOUT_MS, "timeout"),
    );
  }

  const outcome = await stopCoordinator.resolveOutcome(
    job ? await job.ended : toSpawnFailure(startError, resources.secrets),
  );
  if (missingSecrets) {
    outcome.message = `the remaining output is recorded once the secret ${missingSecrets} has its launch value`;
  }
  activityMonitor[Symbol.dispose]();
  const resourceUsage = job?.getResourceUsage?.();
  if (resourceUsage) recordWriter.deferUpdate((run) => ({ ...run, resourceUsage }), COMMIT_TIMEOUT_MS);
  recorder.close(toBytes((job?.getLogNotice?.() ?? "") + (hooks.formatTrailer?.(outcome) ?? "")));
  await finalizeAttempt(resources, outcome, viewers, async () => {
    await pane?.waitForClose();
    if (!missingSecrets) await job?.release?.(outcome);
  });
  notifier?.notifyEnded();
  finished.resolve(outcome);
  await startReported;
  const warning = foreground && await forwarder?.waitForCompletion();
  await launcher.send(job ? { op: "ended", outcome, warning } : toFailureMessage(startError));
  await forwarder?.completed;
  // Yields to the event loop, so that pending `stopped` replies are written.
  await sleep(0);
}

function toSpawnFailure(error: unknown, secrets: Secrets): ExitResult {
  const kind = error instanceof RunwatchError ? error.kind : undefined;
  const exitCode = kind === "no-program" ? 127 : kind === "not-executable" ? 126 : 125;
  return {
    exitCode,
    signal: null,
    reason: "spawn",
    message: maskString(getErrorMessage(error), secrets).slice(0, 300),
  };
}

/** Stores `outcome`, calls `cleanUp` to free what the next attempt needs, and releases `resources`. */
async function finalizeAttempt(
  resources: SupervisorResources,
  outcome: Outcome,
  viewers: ViewerSet,
  cleanUp: () => Promise<void>,
): Promise<void> {
  using _lock = resources.lock;
  using recordWriter = resources.recordWriter;
  using _listener = resources.listener;
  viewers.screen?.[Symbol.dispose]();
  resources.lock.writeResult({ attempt: recordWriter.run.attempt, outcome });
  viewers[Symbol.dispose]();
  await cleanUp().catch(() => {});
  recordWriter.update((run) => applyTransition(run, { to: outcome, byOwner: true }, Date.now()));
  // The lock file has the result even if this times out.
  await recordWriter.waitForCommit();
}
