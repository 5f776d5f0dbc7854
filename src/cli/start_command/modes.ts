import { loadBackend } from "../../backends/load_backend.ts";
import { RunwatchError } from "../../model/errors.ts";
import { getBackendState, getOutcome, getSessionName, type Run } from "../../model/run.ts";
import { DEFAULT_STOP_TIMEOUT_MS } from "../../supervisor/ipc/protocol.ts";
import { formatLinoBlock, formatLinoList } from "../format/links_notation.ts";
import { formatJson } from "../format/output_format.ts";
import { writeStdout } from "../print.ts";
import { openLocalClient } from "../run_client.ts";
import type { LocalRunClient } from "../../control/local/local_run_client.ts";
import type { StartCommandInvocation, StartCommandMode } from "./arguments.ts";
import { getProcessIds, type OutputFields, toExecutionRecord } from "./execution_record.ts";
import { extractScript, getShellArgvPrefix } from "./shell_argv.ts";
import { formatListText, formatResumeAllText, formatResumeText, formatStatusText } from "./text_format.ts";

/** The arguments of a mode's handler. `identifier` is the option's unparsed value. */
interface ModeContext extends StartCommandInvocation {
  client: LocalRunClient;
  identifier: string;
}

/** start-command's names for the stop method, on the backends where they are not `CTRL_C` and `SIGKILL`. */
const METHODS: Record<string, Record<string, string>> = {
  stop: { docker: "DOCKER_STOP" },
  terminate: { screen: "SCREEN_QUIT", tmux: "KILL_SESSION" },
};

/** For each result of `--resume-all`, the session's state and its description. */
const RECONCILE_DESCRIPTIONS = {
  running: ["running", "is still running"],
  reattached: ["running", "is still running, and has a new supervisor"],
  reconciled: ["missing", "has ended, and its result is stored"],
  unknown: ["unknown", "cannot be reached"],
};

/** Finds a run by its full id or name. An id prefix must not match, since a client may pass a name that looks like one. */
async function findExecution({ client, identifier }: ModeContext): Promise<Run> {
  const controller = await client.findExactRun(identifier);
  if (!controller) throw new RunwatchError("not-found", `No execution found with UUID or session name: ${identifier}`);
  return controller.run;
}

/** Prints a result in the format that `--output-format` selects. */
function printResult(
  { options }: ModeContext,
  json: unknown,
  formatLino: () => string,
  formatText: () => string,
): void {
  const format = options["output-format"]?.at(-1);
  writeStdout(`${format === "json" ? formatJson(json) : format === "text" ? formatText() : formatLino()}\n`);
}

function formatRecordBlock(record: OutputFields): string {
  return formatLinoBlock(String(record.uuid), record);
}

async function printStatus(context: ModeContext): Promise<void> {
  const run = await findExecution(context), record = toExecutionRecord(run, context.client.getRunDirectory(run.id));
  printResult(context, record, () => formatRecordBlock(record), () => formatStatusText(record));
}

async function printList(context: ModeContext): Promise<void> {
  const { client, options } = context;
  const { runs, total: count } = await client.listRunRecords({ liveOnly: !!options.running });
  const executions = runs.map((run) => toExecutionRecord(run, client.getRunDirectory(run.id)));
  const formatLino = (): string => formatLinoList("executions", { count }, executions.map(formatRecordBlock));
  printResult(context, { count, executions }, formatLino, () => formatListText(executions));
}

async function attachToExecution(context: ModeContext): Promise<number> {
  const { id } = await findExecution(context), { identifier, options } = context;
  const { attachToRun } = await import("../attach/attach_to_run.ts");
  const { code, attached } = await attachToRun(id, { readOnly: !!options["read-only"], local: true });
  if (code === 0) writeStdout(`${formatLinoBlock("executionAttach", { ...attached, identifier })}\n`);
  return code;
}

async function stopExecution(context: ModeContext): Promise<void> {
  const { mode: action, identifier, client } = context, isGraceful = action === "stop";
  const run = await findExecution(context), { id: uuid, backend } = run, name = getSessionName(run);
  // A lost run may have orphan processes, which this kills.
  await client.createController(run).stopRun({ timeoutMs: isGraceful ? DEFAULT_STOP_TIMEOUT_MS : 0 });
  if (getOutcome(run)) {
    throw new RunwatchError("refused", `Failed to ${action} ${backend} session "${name}": it has already ended`);
  }
  const location = `detached ${backend} ${backend === "docker" ? "container" : "session"}: ${name}`;
  const verb = !isGraceful ? "Terminated" : backend === "docker" ? "Requested graceful stop for" : "Sent CTRL+C to";
  const block = formatLinoBlock("executionControl", {
    action,
    identifier,
    uuid,
    status: isGraceful ? "signal-sent" : "terminated",
    backend,
    sessionName: name,
    method: METHODS[action!][backend] ?? (isGraceful ? "CTRL_C" : "SIGKILL"),
    processIds: getProcessIds(run),
    message: `${verb} ${location}`,
  });
  writeStdout(`${block}\n`);
}

async function resumeExecution(context: ModeContext): Promise<void> {
  const { client, identifier, script } = context;
  const run = await findExecution(context), { id: uuid, backend } = run, name = getSessionName(run);
  if (!getOutcome(run)) {
    const hint = `Use "$ --attach ${uuid}" to enter it, or "$ --stop ${uuid}" first.`;
    throw new RunwatchError("refused", `Session "${name}" is still running. ${hint}`);
  }
  const startCommand = run.local?.commandSpec.startCommand;
  const hasStoppedContainer = run.backend === "docker" &&
    (await (await loadBackend(backend)).probeSession(run, Deno.env.toObject())).state === "stopped";
  await client.createController(run).resumeRun({
    argv: script?.trim() ? [...getShellArgvPrefix(startCommand), script] : undefined,
  });
  const resumedRun = (await client.findRunById(uuid))?.run ?? run,
    { containerId, snapshotImageIds } = getBackendState(resumedRun, "docker") ?? {};
  // The container is already removed if the new attempt has succeeded.
  const isSnapshot = hasStoppedContainer &&
    (containerId ? containerId !== getBackendState(run, "docker")?.containerId : resumedRun.command !== run.command);
  const result = {
    identifier,
    uuid,
    mode: isSnapshot ? "docker-snapshot" : hasStoppedContainer ? "docker-start" : "relaunch",
    backend,
    sessionName: name,
    previousSessionName: null,
    snapshotImage: (isSnapshot && snapshotImageIds?.at(-1)) || null,
    resourceLimits: [],
    command: extractScript(resumedRun.command, startCommand),
    message: hasStoppedContainer
      ? `Resumed detached docker container: ${name}`
      : `Relaunched ${backend} session: ${name}`,
  };
  const formatLino = (): string => formatLinoBlock("executionResume", { ...result, resourceLimits: null });
  printResult(context, result, formatLino, () => formatResumeText(result));
}

async function reconcileExecutions(context: ModeContext): Promise<void> {
  const executions = (await context.client.reconcileRuns()).map(({ run, action }) => ({
    uuid: run.id,
    backend: run.backend,
    sessionName: getSessionName(run),
    state: RECONCILE_DESCRIPTIONS[action][0],
    action,
    exitCode: action === "reconciled" ? getOutcome(run)!.exitCode ?? -1 : null,
    message: `Session ${getSessionName(run)} ${RECONCILE_DESCRIPTIONS[action][1]}.`,
  }));
  const count = executions.length;
  const formatLino = (): string =>
    [
      formatLinoBlock("executionResumeAll", { count }),
      ...executions.map((execution) => formatLinoBlock("execution", execution, "  ")),
    ]
      .join("\n");
  printResult(context, { count, executions }, formatLino, () => formatResumeAllText(executions));
}

const MODE_HANDLERS = {
  status: printStatus,
  list: printList,
  attach: attachToExecution,
  stop: stopExecution,
  terminate: stopExecution,
  resume: resumeExecution,
  "resume-all": reconcileExecutions,
};

/** Executes a query or a control action, and returns the exit code. */
export async function runMode(mode: StartCommandMode, call: StartCommandInvocation): Promise<number> {
  using client = openLocalClient();
  return await MODE_HANDLERS[mode]({ ...call, client, identifier: call.options[mode]!.at(-1)! }) ?? 0;
}
