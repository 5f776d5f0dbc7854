import assert from "node:assert/strict";
import { requirePrograms } from "../../support/require_programs.ts";
import { TestTerminal } from "../../support/terminal.ts";
import { defineBackendSuite } from "../backend_suite.ts";
import { type BackendFixture, createBackendTest } from "../support.ts";
import { defineMultiplexerSuite, PRINT_SIZE_SCRIPT } from "../multiplexer_suite.ts";

const screen: BackendFixture = {
  backend: "screen",
  testOptions: requirePrograms("screen"),
  configureSandbox: () => ["--backend", "screen"],
  readOnlyAttach: { method: "LOG_FOLLOW", detachKeys: "\x03" },
  interactiveAttach: { method: "SCREEN_ATTACH", detachKeys: "\x01d" },
};
const test = createBackendTest(screen);

defineBackendSuite(screen);
defineMultiplexerSuite(screen, {
  listSessionNames: async (sandbox) =>
    [...(await sandbox.runProgram("screen", "-ls")).matchAll(/^\t\d+\.(\S+)/gm)].map((match) => match[1]).sort(),
  getCreateArgs: (name) => ["-dmS", name, "sleep", "600"],
  getAttachArgs: (name) => ["-r", name],
  getKillArgs: (name) => ["-S", name, "-X", "quit"],
  invalidNames: ["two words", "a/b", "-x"],
});

test("attach finds the run's session from a shell that has another SCREENDIR", async (sandbox) => {
  const id = await sandbox.startUntilReady(["--name", "v1.2", PRINT_SIZE_SCRIPT]);
  await new TestTerminal(sandbox, ["attach", id], { env: { SCREENDIR: `${sandbox.directory}/other` } })
    .waitForScreenText(
      "ready",
    );
});

test("a .screenrc that keeps the session alive does not block reuse of the run's name", async (sandbox) => {
  Deno.writeTextFileSync(`${sandbox.directory}/.screenrc`, "zombie kr\nscreen -t mine 0 sleep 600\n");
  const id = await sandbox.startUntilReady(["--name", "job", "echo ready; read x"]);
  const viewer = new TestTerminal(sandbox, ["attach", id]);
  await viewer.waitForScreenText("ready");
  viewer.typeText("\r");
  await sandbox.runCliOrThrow(["wait", id]);
  assert.match(await sandbox.runProgram("screen", "-ls"), /\.ended-/);
  await sandbox.runCliOrThrow(["resume", "job", "--", "exit 8"]);
  assert.equal((await sandbox.waitForFinalStatus("job")).exitCode, 8);
});
