import { RunwatchError } from "../../model/errors.ts";
import { getSessionName } from "../../model/run.ts";
import { escalateStop } from "../../os/stop_escalation.ts";
import type { Backend } from "../backend.ts";
import { createInvalidNameError } from "../name_errors.ts";
import { spawnAdoptableSupervisor } from "../secret_fingerprints.ts";
import { ContainerEngine } from "./container_engine.ts";

const VALID_NAME_PATTERN = /^[a-zA-Z0-9][\w.-]+$/;

/** Runs the command in a container, which outlives the supervisor. */
const docker: Backend<"docker"> = {
  hasRemoteFileSystem: true,
  spawnSupervisor: spawnAdoptableSupervisor,

  validateRequest({ name, commandSpec }): void {
    if (!commandSpec.options.image?.trim()) {
      throw new RunwatchError("usage", "The docker backend requires --image, as in --image debian:12.");
    }
    if (name === null || VALID_NAME_PATTERN.test(name)) return;
    const rule = "of two or more letters, digits, _ . or - that starts with a letter or digit";
    throw createInvalidNameError("docker", name, rule);
  },

  startJob: async (context) => (await import("./container_job.ts")).startContainerJob(context),
  adoptJob: async (context) => (await import("./container_job.ts")).adoptContainerJob(context),

  async inspectOrphan(run, timeoutMs, env) {
    const engine = new ContainerEngine(run, env);
    const { container, ...probe } = await engine.inspectContainer(run.local.backendState.containerId, timeoutMs);
    if (!container) return probe;
    return { ...probe, values: (await import("./secret_candidates.ts")).extractSecretCandidates(container, run) };
  },

  probeSession: (run, env) => new ContainerEngine(run, env).inspectContainer(run.local.backendState.containerId),

  createAttachPlan(run, { readOnly }) {
    // A run with a running container has saved both its id and `engineEnv`.
    const { containerId, logSince } = run.local.backendState;
    const { program, engineEnv } = new ContainerEngine(run, {});
    const stdin = !readOnly && run.terminal !== null;
    const commonFields = { via: "program", env: engineEnv, stdin, keys: stdin ? "Ctrl-P Ctrl-Q" : "Ctrl-C" } as const;
    return readOnly
      ? {
        ...commonFields,
        method: "DOCKER_LOG_FOLLOW",
        // podman's `logs -f` never exits under `events_logger = "none"`.
        mayOutliveRun: program.includes("podman"),
        message: `Following logs of detached docker container: ${getSessionName(run)}`,
        argv: [program, "logs", "-f", ...logSince ? ["--since", logSince] : [], containerId!],
      }
      : {
        ...commonFields,
        method: "DOCKER_ATTACH",
        message: `Attaching to detached docker container: ${getSessionName(run)}`,
        // By default the client forwards signals, including SIGHUP, to the command.
        argv: [program, "attach", "--sig-proxy=false", ...stdin ? [] : ["--no-stdin"], containerId!],
      };
  },

  // The client exits 1 on its detach keys, 130 on Ctrl-C, and with the command's exit code when the command exits.
  async isNormalAttachExit(run, exitCode, stderr, env) {
    if (exitCode === 130 || /^(read escape sequence|context canceled)$/m.test(stderr)) return true;
    const engine = new ContainerEngine(run, env);
    const { state, container } = await engine.inspectContainer(run.local.backendState.containerId);
    return state === "stopped" ? container!.State.ExitCode === exitCode : state === "missing" && stderr === "";
  },

  killOrphanProcesses(run, timeoutMs, env) {
    const deadline = performance.now() + timeoutMs;
    const target = new ContainerEngine(run, env).createSignalTarget(run.local.backendState.containerId);
    return escalateStop(target, () => deadline);
  },

  removeResources: (run, env) => new ContainerEngine(run, env).removeResources(run.local.backendState),
};

export default docker;
