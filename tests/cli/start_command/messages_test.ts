import assert from "node:assert/strict";
import { StartCommandSandbox } from "./start_command_sandbox.ts";

Deno.test("errors and the help name this syntax's own options", async () => {
  await using sandbox = new StartCommandSandbox();
  const id = crypto.randomUUID();
  await sandbox.runStartCommandOrThrow("--session-id", id, "--", "true");
  assert((await sandbox.runStartCommand("--attach", id)).stderr.includes(`"$ --resume ${id}", "$ --status ${id}"`));
  assert.match(
    (await sandbox.runStartCommand("-i", "tmux", "-s", "x".repeat(200), "true")).stderr,
    /--session must have/,
  );
  assert.match(await sandbox.runStartCommandOrThrow("--help"), /--resume <id>[^]*--version/);
});

Deno.test("exitReason reports an exhausted heap, and output changes neither status nor exitCode", async () => {
  await using sandbox = new StartCommandSandbox();
  const getRecord = async (script) => {
    const id = crypto.randomUUID();
    await sandbox.runStartCommand("--session-id", id, "--", script);
    return await sandbox.queryJson("--status", id);
  };
  const exhausted = await getRecord("ulimit -c 0; node --max-old-space-size=16 -e 'for (const a = [];;) a.push({})'");
  assert.partialDeepStrictEqual(exhausted, {
    status: "executed",
    exitCode: 134,
    exitReason: "memory-exhaustion (v8-heap-limit)",
    memoryExhausted: true,
  });
  assert.match(exhausted.memoryExhaustedReason, /^FATAL ERROR: .*heap out of memory$/);
  const { exitCode, exitReason } = await getRecord("echo 'FATAL ERROR: JavaScript heap out of memory'");
  assert.deepEqual([exitCode, exitReason], [0, undefined]);
});

Deno.test("an option before a native subcommand gets a hint, and `--help` before one gets its help", async () => {
  await using sandbox = new StartCommandSandbox();
  for (const args of [["-d", "run", "sleep", "1"], ["--json", "list"], ["--registry", "http://127.0.0.1:1", "list"]]) {
    const { code, stderr } = await sandbox.runCli(args);
    assert.equal(code, 1);
    assert.match(
      stderr,
      /^Error: .*\nrunwatch: Write options after the subcommand; see "runwatch (run|list) --help"\.\n$/,
    );
  }
  assert.equal(await sandbox.runCliOrThrow(["list", "--json"]).then(JSON.parse).then(({ total }) => total), 0);
  assert.match(await sandbox.runCliOrThrow(["-a", "echo", "run", "twice"]), /^run twice$/m);
  assert.match(await sandbox.runCliOrThrow(["-h", "run"]), /--detach-key/);
});
