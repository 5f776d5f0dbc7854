import { RunwatchError } from "../model/errors.ts";
import type { BackendName, SupervisedBackendName } from "../model/run.ts";
import type { Backend } from "./backend.ts";

const BACKEND_LOADERS: Record<SupervisedBackendName, () => Promise<{ default: Backend }>> = {
  pty: () => import("./pty/pty_backend.ts"),
  tmux: () => import("./tmux/tmux_backend.ts"),
  screen: () => import("./screen/screen_backend.ts"),
  docker: () => import("./docker/docker_backend.ts"),
  ssh: () => import("./ssh/ssh_backend.ts"),
};

/**
 * Imports the backend `name`.
 *
 * @throws {RunwatchError} `refused`, if `name` is `api`.
 */
export async function loadBackend(name: BackendName): Promise<Backend> {
  if (name !== "api") return (await BACKEND_LOADERS[name]()).default;
  throw new RunwatchError(
    "refused",
    'Cannot load backend "api": the run was created through the registry API and has no local supervisor.',
  );
}
