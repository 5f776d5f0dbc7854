import assert from "node:assert/strict";
import config from "../../../deno.json" with { type: "json" };
import { COMMAND_LOADERS } from "../../../src/cli/command_loaders.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { seedRuns } from "../../support/seed.ts";
import { TestTerminal } from "../../support/terminal.ts";

const SHELLS = {
  bash: [["--norc"], "source <(runwatch completions bash)"],
  zsh: [["-f"], "autoload -U compinit; compinit -uD; source <(runwatch completions zsh)"],
  fish: [["--no-config", "--private"], "runwatch completions fish | source"],
} as const;

for (const [shell, [args, loadCommand]] of Object.entries(SHELLS)) {
  Deno.test(`${shell} completes subcommands, run names and options`, requirePrograms(shell), async () => {
    await using sandbox = new Sandbox();
    sandbox.installOnPath();
    seedRuns(sandbox.stateDirectory, [{ name: "nightly-build" }]);
    const terminal = new TestTerminal(sandbox, [...args], { program: [shell], cols: 200 });
    terminal.typeText(`${loadCommand}; echo load''ed\r`);
    await terminal.waitForScreenText("loaded");
    for (
      const [prefix, expectedCompletion] of [["runwatch atta", "attach"], ["nig", "attach nightly-build"], [
        "--rea",
        "--read-only",
      ]]
    ) {
      terminal.typeText(`${prefix}\t`);
      await terminal.waitForScreenText(expectedCompletion);
    }
  });
}

Deno.test("every subcommand's help has an example, and --version prints the package version", async () => {
  await using sandbox = new Sandbox();
  for (const subcommand of Object.keys(COMMAND_LOADERS)) {
    assert.match(
      await sandbox.runCliOrThrow([subcommand, "--help"]),
      new RegExp(`EXAMPLES\n  runwatch ${subcommand}\\b`),
    );
  }
  assert.equal(await sandbox.runCliOrThrow(["--version"]), `runwatch ${config.version}`);
  const { code, stderr } = await sandbox.runCli(["statsu"]);
  assert.equal(code, 2);
  assert.match(stderr, /did you mean `status`/);
});

Deno.test("an unknown shell is a usage error that names the argument", async () => {
  await using sandbox = new Sandbox();
  const { code, stderr } = await sandbox.runCli(["completions", "powershell"]);
  assert.equal(code, 2);
  assert.match(stderr, /^runwatch: SHELL: "powershell" is not a valid value/);
});
