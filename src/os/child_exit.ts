import { helperPids } from "./child_usage.ts";
import { libc } from "./libc.ts";
import { C } from "./platform.ts";

/**
 * Reaps the child `pid` when it exits, and then resolves. It waits for SIGCHLD, so it blocks no thread and does not
 * keep the event loop alive. Other children are not reaped, so it is safe alongside `Deno.Command`.
 */
export function reapChildOnExit(pid: number): Promise<void> {
  helperPids.add(pid);
  return new Promise((resolve) => {
    const tryReap = (): void => {
      const result = libc.wait4(pid, null, C.WNOHANG, null);
      if (result === 0) return;
      if (result === pid) helperPids.delete(pid);
      Deno.removeSignalListener("SIGCHLD", tryReap);
      resolve();
    };
    Deno.addSignalListener("SIGCHLD", tryReap);
    // The child may have exited before the listener was added.
    tryReap();
  });
}
