import assert from "node:assert/strict";
import { getProcessId, isProcessAlive } from "../../src/os/process_table.ts";
import { ProcessTableReader } from "../../src/os/process_table_reader.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { Sandbox } from "../support/sandbox.ts";

Deno.test("isProcessAlive distinguishes a process from another with the same pid", () => {
  const processId = getProcessId(Deno.pid);
  assert(isProcessAlive(processId));
  assert(!isProcessAlive({ ...processId, startTime: `${processId.startTime}0` }));
});

Deno.test(
  "under Node, the process table identifies a process as it does under Deno",
  requirePrograms("node"),
  async () => {
    await using sandbox = new Sandbox();
    const script = `
    const { nodeProcessTable } = await import(process.argv[1]);
    await import(process.argv[2]);
    const { pid, startTime } = nodeProcessTable.listProcesses().find(({ pid }) => pid === process.ppid);
    console.log(JSON.stringify({ pid, startTime }));`;
    const modules = ["node_process_table.ts", "stop_escalation.ts"].map((name) =>
      import.meta.resolve(`../../src/os/${name}`)
    );
    const stdout = await sandbox.runCliOrThrow(["--input-type=module", "-e", script, ...modules], {
      program: ["node"],
    });
    assert.deepEqual(JSON.parse(stdout), getProcessId(Deno.pid));
  },
);

Deno.test("without /proc, a process's identity is independent of the time zone", requirePrograms("ps"), () => {
  const [first, second] = ["AAA5", "BBB-9"].map((timeZone) =>
    new ProcessTableReader({
      isLinux: false,
      readTextFile: () => "",
      readDirectory: () => [],
      readStdout: (program, args) => {
        // TZ substitutes for the system's time zone. Only the macOS `ps` has -E.
        const options = { args: args.map((arg) => arg.replace("-wwE", "-ww")), clearEnv: true, env: { TZ: timeZone } };
        return new TextDecoder().decode(new Deno.Command(program, options).outputSync().stdout);
      },
    }).getProcessId(Deno.pid)
  );
  assert.match(first.startTime, /^epoch \d+$/);
  assert.deepEqual(first, second);
});
