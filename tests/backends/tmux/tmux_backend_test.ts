import assert from "node:assert/strict";
import { requirePrograms } from "../../support/require_programs.ts";
import { TestTerminal } from "../../support/terminal.ts";
import { defineBackendSuite } from "../backend_suite.ts";
import { type BackendFixture, createBackendTest } from "../support.ts";
import { defineMultiplexerSuite, PRINT_SIZE_SCRIPT } from "../multiplexer_suite.ts";

const tmux: BackendFixture = {
  backend: "tmux",
  testOptions: requirePrograms("tmux"),
  configureSandbox: () => ["--backend", "tmux"],
  readOnlyAttach: { method: "TMUX_ATTACH_READONLY", detachKeys: "\x02d" },
  interactiveAttach: { method: "TMUX_ATTACH", detachKeys: "\x02d" },
};
const test = createBackendTest(tmux);

defineBackendSuite(tmux);
defineMultiplexerSuite(tmux, {
  listSessionNames: async (sandbox) =>
    (await sandbox.runProgram("tmux", "list-sessions", "-F", "#S")).split("\n").sort(),
  getCreateArgs: (name) => ["new-session", "-d", "-s", name, "sleep 600"],
  getAttachArgs: (name) => ["attach", "-t", name],
  getKillArgs: (name) => ["kill-session", "-t", `=${name}`],
  invalidNames: ["v1.2", "a:b", "#S", "end;"],
});

test("attach finds the run's server from a shell with a different TMUX_TMPDIR", async (sandbox) => {
  const id = await sandbox.startUntilReady(["--name", "two words", PRINT_SIZE_SCRIPT]);
  Deno.mkdirSync(`${sandbox.directory}/other`);
  await new TestTerminal(sandbox, ["attach", id], { env: { TMUX_TMPDIR: `${sandbox.directory}/other` } })
    .waitForScreenText(
      "ready",
    );
});

test(".tmux.conf settings neither kill a detached run nor block reuse of its name", async (sandbox) => {
  const settings = ["remain-on-exit on", "destroy-unattached on", "base-index 1"];
  Deno.writeTextFileSync(`${sandbox.directory}/.tmux.conf`, settings.map((setting) => `set -g ${setting}\n`).join(""));
  await sandbox.startUntilReady(["--name", "job", "echo ready; read x"]);
  await sandbox.runCliOrThrow(["send", "job", ""]);
  await sandbox.runCliOrThrow(["wait", "job"]);
  await sandbox.runCliOrThrow(["resume", "job", "--", "exit 8"]);
  assert.equal((await sandbox.waitForFinalStatus("job")).exitCode, 8);
});

test("the environment of a server started by a run contains none of its secrets", async (sandbox) => {
  await sandbox.startUntilReady([PRINT_SIZE_SCRIPT], { env: { API_TOKEN: "not-for-other-sessions" } });
  assert.doesNotMatch(await sandbox.runProgram("tmux", "show-environment", "-g"), /not-for-other-sessions/);
});

test("attach exits with tmux's exit code if tmux fails", async (sandbox) => {
  const { code, stderr } = await sandbox.runCli(["attach", await sandbox.startUntilReady([PRINT_SIZE_SCRIPT])]);
  assert.equal(code, 1);
  assert.match(stderr, /not a terminal/);
});

test("exit-unattached does not end a run, and the panes that a hook adds close with it", async (sandbox) => {
  const settings = [
    "set -s exit-unattached on",
    `set-hook -g after-new-session 'split-window "sleep 600"'`,
    `set-hook -g session-created 'new-window "sleep 600"'`,
  ];
  Deno.writeTextFileSync(`${sandbox.directory}/.tmux.conf`, `${settings.join("\n")}\n`);
  await sandbox.startUntilReady(["--name", "job", "echo ready; read x"]);
  assert.equal(await sandbox.runProgram("tmux", "list-panes", "-s", "-t", "=job:", "-F", "pane"), "pane\npane\npane");
  await sandbox.runCliOrThrow(["stop", "job"]);
  assert.equal((await sandbox.runCli(["list-sessions"], { program: ["tmux"] })).stdout, "");
});

test("a pane that the user adds survives the run, in a session with another name", async (sandbox) => {
  await sandbox.startUntilReady(["--name", "job", "echo ready; read x"]);
  await sandbox.runProgram("tmux", "split-window", "-t", "=job:", "sleep 600");
  await sandbox.runCliOrThrow(["stop", "job"]);
  assert.match(await sandbox.runProgram("tmux", "list-sessions", "-F", "#S"), /^ended-\S+$/);
});

test("the launch fails without waiting for its timeout if a hook kills the session", async (sandbox) => {
  await sandbox.runProgram("tmux", "new-session", "-d", "-s", "mine", "sleep 600");
  await sandbox.runProgram("tmux", "set-hook", "-g", "after-new-session", "kill-session");
  await sandbox.assertLaunchFails(["true"], /supervisor died/);
});
