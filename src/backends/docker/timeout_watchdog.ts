import { openPipe } from "../../os/descriptor.ts";
import { libc } from "../../os/libc.ts";
import { reapChildOnExit } from "../../os/child_exit.ts";
import { hideInheritedDescriptors } from "../../os/inherited_descriptors.ts";
import { spawnProcess } from "../../os/spawn.ts";
import { ignoreNotFound } from "../../store/state/state_directory.ts";
import type { JobContext } from "../../supervisor/job.ts";
import type { ContainerEngine } from "./container_engine.ts";

/**
 * `$0` is the client, `$1` the container, `$2` the timeout in seconds and `$3` the file that records its expiry. A line
 * on stdin cancels the watchdog, and EOF means that the supervisor has died. `kill 0` ends its own process group.
 */
const WATCHDOG_SCRIPT = `sleep "$2" & timer_pid=$!
read -r line && kill 0
{ "$0" wait "$1"; kill 0; } &
wait $timer_pid || exit
[ "$("$0" container inspect --format {{.State.Running}} "$1")" != true ] || true >"$3"
"$0" stop "$1"; kill 0`;

/** A supervisor that has adopted the run gets this long to stop it first. */
const GRACE_SECONDS = 1;

function getExpiryPath({ runDirectory, run }: JobContext): string {
  return `${runDirectory}/timeout.${run.attempt}`;
}

/** Returns whether the watchdog has stopped the container of the current attempt. */
export function hasWatchdogExpired(context: JobContext): boolean {
  return ignoreNotFound(() => Deno.statSync(getExpiryPath(context))) !== undefined;
}

/** Starts a process that stops the container after `timeoutMs`, if this supervisor dies before. */
export function startTimeoutWatchdog(
  engine: ContainerEngine,
  containerId: string,
  timeoutMs: number,
  context: JobContext,
): Disposable {
  const { reader, writer } = openPipe(), timeoutSeconds = `${Math.ceil(timeoutMs / 1000) + GRACE_SECONDS}`;
  const argv = ["/bin/sh", "-c", WATCHDOG_SCRIPT, engine.program, containerId, timeoutSeconds, getExpiryPath(context)];
  using _hiddenDescriptors = hideInheritedDescriptors();
  reapChildOnExit(spawnProcess(argv[0], argv, engine.clientEnv, [reader, "/dev/null", "/dev/null"]));
  libc.close(reader);
  return { [Symbol.dispose]: () => void libc.write(writer, Uint8Array.of(10), 1) };
}
