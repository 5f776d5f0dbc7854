import { type AttachPlan, createLogFollowPlan, planAttach } from "../../backends/attach_plan.ts";
import { loadBackend } from "../../backends/load_backend.ts";
import { getDisplayName } from "../../control/display_name.ts";
import { LocalRunController } from "../../control/local/local_run_controller.ts";
import type { RunController } from "../../control/run_controller.ts";
import { RunwatchError } from "../../model/errors.ts";
import { getSessionName, type SupervisedRun } from "../../model/run.ts";
import { getLogPath } from "../../store/state/log_segments.ts";
import { ignoreNotFound } from "../../store/state/state_directory.ts";
import { updateSshAgentLink } from "../../supervisor/ssh_agent_link.ts";
import { isInteractiveTerminal } from "../../supervisor/viewing/process_terminal.ts";
import type { ControlKey } from "../../terminal/control_key.ts";
import { openLocalClient, openSelectedClient } from "../run_client.ts";
import { runAttachProgram } from "./run_attach_program.ts";
import { viewLog, viewOverSocket } from "./view_run.ts";

/** Options of {@linkcode attachToRun}. */
export interface AttachOptions {
  readOnly: boolean;
  detachKey?: ControlKey;
  registry?: string;
  /** Use the state directory, regardless of `RUNWATCH_URL`. */
  local?: boolean;
}

/** The result that `attach --output-format` prints. */
export interface AttachReport {
  identifier: string;
  uuid: string;
  backend: string;
  sessionName: string;
  method: string;
  readOnly: boolean;
  command: string;
  message: string;
}

/** Attaches to the run `identifier` until the user detaches or the run ends. `code` is the exit code of `attach`. */
export async function attachToRun(
  identifier: string,
  options: AttachOptions,
): Promise<{ code: number; attached: AttachReport }> {
  const { readOnly } = options;
  // Input reaches only local runs, so an interactive attach ignores `RUNWATCH_URL`.
  const allowsRegistry = !options.local && (readOnly || options.registry !== undefined);
  using client = allowsRegistry ? await openSelectedClient(options) : openLocalClient();
  const controller = await client.getRun(identifier);
  const { id: uuid, backend } = controller.report;
  if (uuid === Deno.env.get("RUNWATCH_RUN_ID")) {
    throw new RunwatchError("refused", "A run cannot attach to itself: its output would loop forever; detach first.");
  }
  const { plan, code } = controller instanceof LocalRunController && controller.run.local
    ? await attachToSupervisedRun(controller, controller.run, options)
    : await attachToLog(controller, options);
  const command = plan.via === "program"
    ? plan.argv.join(" ")
    : `runwatch ${plan.via === "log" ? "logs -f" : "attach"} ${uuid}`;
  const { method, message } = plan, sessionName = getSessionName(controller.report);
  return { code, attached: { identifier, uuid, backend, sessionName, method, readOnly, command, message } };
}

/** Attaches to a run that has no local supervisor, of which only the log is available. */
async function attachToLog(
  controller: RunController,
  { readOnly }: AttachOptions,
): Promise<{ plan: AttachPlan; code: number }> {
  if (!readOnly) {
    const name = getDisplayName(controller.report);
    throw new RunwatchError(
      "refused",
      `Cannot attach interactively to run "${name}": it has no local supervisor; use --read-only.`,
    );
  }
  const plan = createLogFollowPlan(controller.report);
  return { plan, code: await viewLog(controller, plan) };
}

async function attachToSupervisedRun(
  controller: LocalRunController,
  run: SupervisedRun,
  options: AttachOptions,
): Promise<{ plan: AttachPlan; code: number }> {
  const { runDirectory } = controller, { readOnly } = options;
  const backend = await loadBackend(run.backend);
  const plan = planAttach(backend, run, { readOnly, terminal: isInteractiveTerminal() }, {
    probe: await backend.probeSession(run, Deno.env.toObject()),
    hasLog: !!ignoreNotFound(() => Deno.statSync(getLogPath(runDirectory))),
  });
  if (!readOnly) updateSshAgentLink(runDirectory);
  if (plan.via === "program") {
    return {
      plan,
      code: await runAttachProgram(plan, run, (signal) => controller.waitForExit({ signal })),
    };
  }
  return {
    plan,
    code: await (plan.via === "socket" ? viewOverSocket(controller, options) : viewLog(controller, plan)),
  };
}
