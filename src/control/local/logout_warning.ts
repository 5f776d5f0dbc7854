import { runSubprocess } from "../../os/subprocess.ts";

/** The D-Bus service, object path and interface of systemd-logind. */
const LOGIND_MANAGER = ["org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"];

/** Returns a warning if systemd-logind's `KillUserProcesses` will kill this login session's runs at logout. */
export async function getLogoutWarning(): Promise<string | undefined> {
  const argv = ["busctl", "--timeout=1", "get-property", ...LOGIND_MANAGER, "KillUserProcesses"];
  const result = await runSubprocess(argv, "systemd").catch(() => undefined);
  // Root is exempt by default, and so are processes under the user's service manager (`user@UID.service`).
  if (result?.stdout.trim() !== "b true" || Deno.uid() === 0) return undefined;
  if (Deno.readTextFileSync("/proc/self/cgroup").includes("/user@")) return undefined;
  return `systemd will kill this run at logout (KillUserProcesses=yes); run "loginctl enable-linger" once, and start runs with "systemd-run --user --scope runwatch run …".`;
}
