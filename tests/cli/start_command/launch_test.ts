import assert from "node:assert/strict";
import { requirePrograms } from "../../support/require_programs.ts";
import { TestTerminal } from "../../support/terminal.ts";
import { LOG_FOOTER_PATTERN, StartCommandSandbox } from "./start_command_sandbox.ts";

const ID = "11111111-1111-4111-8111-111111111111";

function normalizeLaunchBlock(block: string) {
  return block.replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}/g, "TIME").replace(/\d+\.\d+s$/m, "SECONDS").split("\n");
}

Deno.test("invoked as $, a bare command runs in the foreground between the launch block's header and footer", async () => {
  await using sandbox = new StartCommandSandbox();
  const script = 'cat; echo "$START_EXECUTION_ID [$START_SESSION_NAME] $START_ATTEMPT"; exit 7';
  const { code, stdout } = await sandbox.runCli(["--session-id", ID, script], {
    program: sandbox.program,
    input: "in\n",
  });
  const record = await sandbox.waitForRecord(ID);
  assert.equal(code, 7);
  assert.deepEqual(normalizeLaunchBlock(stdout), [
    ...[`│ session   ${ID}`, "│ start     TIME", "│", `$ ${script}`, "", "in", `${ID} [] 1`, "", "✗"],
    ...["│ finish    TIME", "│ duration  SECONDS", "│ exit      7", "│"],
    ...[`│ log       ${record.logPath}`, `│ session   ${ID}`, ""],
  ]);
  assert.deepEqual([record.command, record.exitCode, record.options.substitutionMatched], [script, 7, false]);
  assert.match(
    await sandbox.runStartCommandOrThrow("echo", "a  b", "--list"),
    /^\$ echo 'a {2}b' --list\n\na {2}b --list\n\n✓$/m,
  );
  const duplicateLaunch = await sandbox.runStartCommand("--session-id", ID, "-d", "true");
  assert.deepEqual([duplicateLaunch.code, duplicateLaunch.stdout], [1, ""]);
  assert.match(duplicateLaunch.stderr, /^Error: The id .* is already in use/);
  const text = await sandbox.runStartCommandOrThrow("--status", ID, "--output-format", "TEXT");
  assert.match(text, /^Execution Status\n={50}\nUUID: {14}1{8}-.*\nStatus: {12}executed\n.*\nExit Code: {9}7\n/);
});

Deno.test(
  "the script runs in $SHELL, and its secrets are masked in the launch block and the record",
  requirePrograms("bash"),
  async () => {
    await using sandbox = new StartCommandSandbox();
    Object.assign(sandbox.env, { SHELL: "bash", API_TOKEN: "hunter2hunter2" });
    const block = await sandbox.runStartCommandOrThrow(
      "-d",
      "-e",
      "COPY=hunter2hunter2",
      "[[ hunter2hunter2 == $COPY ]]",
    );
    const record = await sandbox.waitForRecord(/session +(\S+)/.exec(block)![1]);
    assert.deepEqual([record.exitCode, record.shell], [0, "bash"]);
    assert.doesNotMatch(block + JSON.stringify(record), /hunter2/);
  },
);

Deno.test("invoked as runwatch, a leading option selects the start-command syntax", async () => {
  await using sandbox = new StartCommandSandbox();
  const id = await sandbox.startRun(["--name", "native", "exit 4"]);
  await sandbox.runCli(["wait", id]);
  const record = JSON.parse(await sandbox.runCliOrThrow(["--status", "native", "--output-format", "json"]));
  assert.deepEqual([record.uuid, record.status, record.exitCode, record.command], [id, "executed", 4, "exit 4"]);
  assert.doesNotMatch(Deno.readTextFileSync(record.logPath), LOG_FOOTER_PATTERN);
  assert.doesNotMatch(await sandbox.runCliOrThrow(["--help"]), /--isolated/);
  assert.match(await sandbox.runCliOrThrow(["__start-command"]), /--isolated/);
  assert.match(await sandbox.runStartCommandOrThrow("--help"), /--isolated/);
});

Deno.test("errors go to stderr with exit code 1, and an id prefix matches no execution", async () => {
  await using sandbox = new StartCommandSandbox();
  await sandbox.launchDetached("--session-id", ID, "true");
  for (
    const [args, error] of [
      [["--status", "11111111"], /^Error: No execution found with UUID or session name: 11111111\n$/],
      [["--pause", ID], /^Error: Unknown wrapper option: --pause\n$/],
      [["-d"], /^Error: No command provided\nUsage/],
    ] as const
  ) {
    const { code, stdout, stderr } = await sandbox.runStartCommand(...args);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, error);
  }
});

Deno.test(
  "--keep-alive starts a shell after the command, and --attach connects to it and prints a report",
  requirePrograms("tmux"),
  async () => {
    await using sandbox = new StartCommandSandbox();
    const block = await sandbox.runStartCommandOrThrow(
      "-i",
      "tmux",
      "-d",
      "-k",
      "-s",
      "job",
      "--session-id",
      ID,
      "echo over; exit 5",
    );
    const isolation = ["│ isolation tmux", "│ mode      detached", "│ tmux      job", "│"];
    assert.deepEqual(normalizeLaunchBlock(block), [
      ...[`│ session   ${ID}`, "│ start     TIME", "│", ...isolation, "$ echo over; exit 5", "", "", "✓"],
      ...["│ finish    TIME", "│ duration  SECONDS", "│ exit      0", "│", ...isolation],
      ...[`│ log       ${sandbox.stateDirectory}/runs/${ID}/output.log`, `│ session   ${ID}`],
    ]);
    const terminal = new TestTerminal(sandbox, ["--attach", "job"], { program: sandbox.program });
    await terminal.waitForScreenText(/over\n.*[#$]$/m);
    terminal.typeText("echo $((6 * 7))\r");
    await terminal.waitForScreenText(/^42$/m);
    terminal.typeText("exit\r");
    assert.equal(await terminal.waitForExit(), 0);
    assert.match(terminal.getScreenText(), /executionAttach\n {2}identifier job\n {2}uuid 1{8}-.*\n {2}backend tmux\n/);
    assert.match(
      terminal.getScreenText(),
      /sessionName job\n {2}method TMUX_ATTACH\n {2}readOnly false\n {2}command "tmux /,
    );
    assert.equal((await sandbox.waitForRecord("job")).exitCode, 5);
  },
);

Deno.test(
  "an attached launch propagates output and exit code, and generates a session name",
  requirePrograms("screen"),
  async () => {
    await using sandbox = new StartCommandSandbox();
    const { code, stdout } = await sandbox.runStartCommand("-i", "screen", "echo $START_SESSION_NAME; exit 3");
    assert.equal(code, 3);
    assert.match(stdout, /│ mode {6}attached\n│ screen {4}(screen-\d{13}-[\da-z]{6})\n│\n.*\n\n\1\r?\n/);
  },
);
