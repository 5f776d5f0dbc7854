import { RunwatchError } from "../../model/errors.ts";
import { escalateStop } from "../../os/stop_escalation.ts";
import { toText } from "../../text/bytes.ts";
import { createLogFollowPlan } from "../attach_plan.ts";
import type { Backend } from "../backend.ts";
import pty from "../pty/pty_backend.ts";
import { spawnAdoptableSupervisor } from "../secret_fingerprints.ts";
import { RemoteAttempt } from "./remote_attempt.ts";

/** Runs the command on a remote host, where it outlives both the connection and the supervisor. */
const ssh: Backend<"ssh"> = {
  hasRemoteFileSystem: true,
  isPipeOnly: true,
  followsLog: true,
  spawnSupervisor: spawnAdoptableSupervisor,

  validateRequest({ commandSpec }): void {
    if (!commandSpec.options.endpoint?.trim()) {
      throw new RunwatchError("usage", "The ssh backend requires --endpoint, as in --endpoint user@host.");
    }
    const invalidName = Object.keys(commandSpec.env).find((name) => !/^[A-Za-z_]\w*$/.test(name));
    if (!invalidName) return;
    throw new RunwatchError(
      "usage",
      `Cannot set the variable "${invalidName}" in a remote shell; use letters, digits and _, with no leading digit.`,
    );
  },

  startJob: async (context) => (await import("./remote_job.ts")).startRemoteJob(context),
  adoptJob: async (context) => (await import("./remote_job.ts")).adoptRemoteJob(context),

  async inspectOrphan(run, timeoutMs, env) {
    const { reply, messages, errorMessage } = await RemoteAttempt.fromRun(run, env)
      .executeScript("signal_run 0; send_secrets", { timeoutMs });
    if (reply === undefined) return { state: "unknown", detail: errorMessage };
    const values = messages.slice(1).map((message) => JSON.parse(toText(Uint8Array.fromBase64(message.split(" ")[1]))));
    return { state: reply === "command" ? "running" : "stopped", values };
  },

  // An attach follows the local log, so the probe does not contact the host.
  probeSession: pty.probeSession,
  createAttachPlan: createLogFollowPlan,

  killOrphanProcesses(run, timeoutMs, env) {
    const deadline = performance.now() + timeoutMs;
    return escalateStop(RemoteAttempt.fromRun(run, env), () => deadline);
  },

  // Failure is ignored, so that a permanently unreachable host does not block deletion of the run.
  async removeResources(run, env) {
    if (run.local.backendState.hasRemoteDirectory) await RemoteAttempt.fromRun(run, env).removeRunDirectory();
  },
};

export default ssh;
