import { loadBackend } from "../backends/load_backend.ts";
import { runSupervisor } from "../supervisor/supervise.ts";

/** Implements the hidden subcommand that supervises the run whose start message arrives on `socketPath`. */
export function runSupervisorProcess(socketPath: string): Promise<void> {
  return runSupervisor(
    socketPath,
    async (startMessage) => {
      const { startJob, adoptJob, runsInPane } = await loadBackend(startMessage.backend);
      const hooks = { startJob: startMessage.adopt ? adoptJob! : startJob, inMultiplexerPane: runsInPane };
      if (!startMessage.commandSpec.startCommand) return hooks;
      return (await import("./start_command/supervisor_hooks.ts")).addStartCommandHooks(hooks, startMessage);
    },
    async (stateDirectory) => {
      const [{ warmUpSupervisor }] = await Promise.all([
        import("../supervisor/warm_up.ts"),
        loadBackend("pty"),
        import("../supervisor/local_job.ts"),
        import("../supervisor/input/input_service.ts"),
      ]);
      return await warmUpSupervisor(stateDirectory);
    },
  );
}
