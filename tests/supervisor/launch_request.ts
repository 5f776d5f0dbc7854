import type { LaunchRequest } from "../../src/supervisor/launch.ts";
import type { Sandbox } from "../support/sandbox.ts";

/** Creates the request for a new detached run of `script` in `sandbox`. */
export function createLaunchRequest(sandbox: Sandbox, script: string): LaunchRequest {
  return {
    stateDirectory: sandbox.stateDirectory,
    id: crypto.randomUUID(),
    name: null,
    backend: "pty",
    attempt: 1,
    adopt: false,
    callerEnv: sandbox.env,
    commandSpec: {
      argv: [script],
      cwd: sandbox.directory,
      env: {},
      secrets: [],
      terminal: null,
      options: {},
      maxLogBytes: 1 << 20,
    },
  };
}
