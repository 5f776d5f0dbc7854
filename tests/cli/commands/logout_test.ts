import assert from "node:assert/strict";
import { requirePrograms } from "../../support/require_programs.ts";
import { PROGRAM_ARGV, Sandbox } from "../../support/sandbox.ts";

const LOGIN_ENV = { XDG_SESSION_ID: "1" };
const WARNING_PATTERN = /^runwatch: .*KillUserProcesses=yes.*loginctl enable-linger.*\n$/;

const CASES = [
  { name: "warns when logind has KillUserProcesses=yes", uid: 1000, killsProcesses: true, expectsWarning: true },
  { name: "does not warn when logind has KillUserProcesses=no", uid: 1000, killsProcesses: false },
  { name: "does not warn root, which logind exempts", uid: 0, killsProcesses: true },
  { name: "does not warn outside a login session", uid: 1000, killsProcesses: true, env: {} },
];

for (const { name, uid, killsProcesses, env = LOGIN_ENV, expectsWarning } of CASES) {
  Deno.test(`run -d ${name}`, requirePrograms("root", "unshare"), async () => {
    await using sandbox = new Sandbox();
    sandbox.installOnPath();
    // Tests have no logind, so a mock `busctl` reports its KillUserProcesses property.
    Deno.writeTextFileSync(`${sandbox.directory}/bin/busctl`, `#!/bin/sh\necho b ${killsProcesses}\n`, { mode: 0o755 });
    // In a new cgroup namespace the CLI's cgroup is "/", even if the test runs under the exempt `user@.service`.
    const program = ["unshare", `--map-user=${uid}`, "--cgroup", ...PROGRAM_ARGV];
    const { code, stderr } = await sandbox.runCli(["run", "-d", "true"], { program, env });
    assert.equal(code, 0, stderr);
    assert.match(stderr, expectsWarning ? WARNING_PATTERN : /^$/);
  });
}
