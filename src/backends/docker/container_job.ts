import { RunwatchError } from "../../model/errors.ts";
import { withTimeout } from "../../os/timers.ts";
import type { Job } from "../../supervisor/job.ts";
import type { BackendJobContext } from "../backend.ts";
import { getContainerArgv, WRAPPER_NAME } from "./command_wrapper.ts";
import { ContainerEngine, type ContainerInfo } from "./container_engine.ts";
import { ContainerMonitor } from "./container_monitor.ts";
import { queryEngineVersion } from "./engine_version.ts";
import { prepareContainer } from "./prepare_container.ts";
import { startTimeoutWatchdog } from "./timeout_watchdog.ts";

/** The prefix of an error from docker's or podman's init process. The remainder may arrive in a later write. */
const INIT_ERROR_PATTERN = /^(\[FATAL tini \(|ERROR \(catatonit:)/;

/** The remainder of that error if `exec` failed. Group 1 is the cause. */
const EXEC_ERROR_PATTERN = /(?:exec .* failed|failed to exec pid1): ([^\r\n]*)/;

/** A line of `top` for the init process, or for its child or the command wrapper before `exec`. */
const INIT_PROCESS_PATTERN = new RegExp(
  String.raw`/((docker|podman)-init|proc/1/exe) (-[gs] )?-- |runc init|stty rows |${WRAPPER_NAME}|` +
    String.raw`\[(docker-init|podman-init|exe|runc:.*|sh|bash|busybox|stty)\]`,
);

/** Timeout for each wait on the result of the command's `exec`. */
const EXEC_TIMEOUT_MS = 2000;

const POLL_INTERVAL_MS = 20;

/** Added to the previous attempt's last timestamp, which `Date` truncates to milliseconds. */
const LOG_BOUNDARY_MARGIN_MS = 5;

/** Starts the attempt's container with a client attached, so that no output is missed. */
export async function startContainerJob(context: BackendJobContext<"docker">): Promise<Job> {
  const engine = new ContainerEngine(context.run, context.callerEnv);
  const version = engine.version = await queryEngineVersion(engine);
  engine.pinContext(version.contextName);
  const prepared = await prepareContainer(engine, context);
  const { Id: containerId, State: previousState } = prepared;
  const { Status, StartedAt: previousStartedAt, FinishedAt } = previousState;
  const logSince = Status === "created" ? null : await findLogBoundary(engine, containerId, FinishedAt);
  await context.saveBackendState({ attempt: context.run.attempt, logSince, previousStartedAt });
  const monitor = new ContainerMonitor(engine, context, containerId, logSince);
  const client = monitor.startContainer();
  let clientError: string | undefined, containerPid: number | undefined;
  for (;;) {
    const hasClientExited = clientError !== undefined;
    const { state, container } = await engine.inspectContainer(containerId);
    containerPid = findLocalPid(container);
    if (container ? container.State.StartedAt !== previousStartedAt : hasClientExited && state === "unknown") break;
    if (hasClientExited) {
      throw engine.createError("start the container", container?.State.Error || clientError || undefined);
    }
    clientError = (await withTimeout(POLL_INTERVAL_MS, client.closed))?.errorMessage;
  }
  const job = { ...monitor.createJob(prepared, client), containerPid };
  const { timeoutMs } = context.commandSpec;
  if (timeoutMs !== undefined) {
    const watchdog = startTimeoutWatchdog(engine, containerId, timeoutMs, context);
    job.ended.then(() => watchdog[Symbol.dispose]());
  }
  await waitForExec(monitor, job);
  const hasInitFailed = INIT_ERROR_PATTERN.test(monitor.initialOutput) &&
    (await withTimeout(EXEC_TIMEOUT_MS, job.ended))?.exitCode;
  const cause = hasInitFailed && EXEC_ERROR_PATTERN.exec(monitor.initialOutput)?.[1];
  if (!cause) return job;
  throw new RunwatchError(
    cause.startsWith("No such file") ? "no-program" : "not-executable",
    `Cannot execute "${
      getContainerArgv(prepared)[0]
    }" in the container (${cause}); check the program name and the image.`,
  );
}

/** Returns the pid of the first process of a `container` that has a terminal and runs on this machine's kernel. */
function findLocalPid(container: ContainerInfo | undefined): number | undefined {
  if (!container?.Config.Tty) return undefined;
  try {
    const { Id, State: { Pid } } = container;
    return Deno.readTextFileSync(`/proc/${Pid}/cgroup`).includes(Id) ? Pid : undefined;
  } catch {
    return undefined;
  }
}

/** Waits for output, the command's process or its exit: the engine reports a container as started before `exec`. */
async function waitForExec(monitor: ContainerMonitor, job: Job): Promise<void> {
  for (
    const deadline = performance.now() + EXEC_TIMEOUT_MS;
    monitor.initialOutput === "" && performance.now() < deadline;
  ) {
    const { stdout } = await monitor.engine.runCommand(["top", monitor.containerId], EXEC_TIMEOUT_MS);
    if (stdout.trim().split("\n").slice(1).some((line) => !INIT_PROCESS_PATTERN.test(line))) return;
    if (await withTimeout(POLL_INTERVAL_MS, job.ended)) return;
  }
}

/** Adopts the attempt's container, and replays its output from the engine's log. */
export async function adoptContainerJob(context: BackendJobContext<"docker">): Promise<Job> {
  const engine = new ContainerEngine(context.run, context.callerEnv);
  const { containerId, logSince = null, attempt, previousStartedAt } = context.run.local.backendState;
  const { state, detail, container } = await engine.inspectContainer(containerId);
  if (state === "unknown") throw engine.createError("inspect the run's container", detail);
  const monitor = new ContainerMonitor(engine, context, containerId ?? "", logSince);
  const hasStarted = attempt === context.run.attempt && container?.State.StartedAt !== previousStartedAt;
  const job = monitor.createJob(container, hasStarted ? undefined : "never started");
  return { ...job, containerPid: findLocalPid(container), hasAlreadyExited: !hasStarted || state !== "running" };
}

/** Returns an ISO 8601 time after the container's existing log entries and before those of its next start. */
async function findLogBoundary(engine: ContainerEngine, containerId: string, finishedAt: string): Promise<string> {
  const { stdout, errorMessage } = await engine.runCommand(["logs", "--timestamps", "--tail", "1", containerId]);
  // The client writes the last line to stderr if the command did.
  const lastLineTime = Date.parse((stdout || errorMessage).split(" ")[0]) || 0;
  return new Date(Math.max(lastLineTime, Date.parse(finishedAt)) + LOG_BOUNDARY_MARGIN_MS).toISOString();
}
