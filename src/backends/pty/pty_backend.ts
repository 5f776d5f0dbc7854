import { getSessionName, isLive } from "../../model/run.ts";
import { spawnDetachedSupervisor } from "../../supervisor/launch.ts";
import { terminateProcessTree } from "../../supervisor/process_tree.ts";
import type { Backend } from "../backend.ts";

/** Runs the command on the supervisor's own pty or pipes. It saves no state, so other backends reuse its methods. */
const pty: Backend = {
  spawnSupervisor: spawnDetachedSupervisor,
  startJob: async (context) => (await import("../../supervisor/local_job.ts")).startLocalJob(context),
  probeSession: (run) => Promise.resolve({ state: isLive(run.state.status) ? "running" : "missing" }),
  createAttachPlan: (run, { readOnly }) => ({
    via: "socket",
    method: readOnly ? "PTY_ATTACH_READONLY" : "PTY_ATTACH",
    message: `Attaching to detached pty session: ${getSessionName(run)}${readOnly ? " (read-only)" : ""}`,
  }),
  killOrphanProcesses: ({ id, local }, timeoutMs) => {
    const deadline = performance.now() + timeoutMs;
    return terminateProcessTree({ runId: id, supervisor: local.supervisor, command: local.process }, () => deadline);
  },
};

export default pty;
