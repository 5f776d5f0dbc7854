import assert from "node:assert/strict";
import { BackendSandbox } from "../backends/support.ts";
import { formatSequence } from "../support/seq.ts";
import { waitUntil } from "../support/wait.ts";

const NOTICE = "\n[runwatch: recording stopped while a background process still had the output open]\n";

Deno.test("a foreground run prints everything that a filter writes after the command has exited", async () => {
  await using sandbox = new BackendSandbox();
  const { stdout } = await sandbox.runCli(["run", "bash", "-c", "exec > >(sort -n); seq 400000"]);
  assert(stdout === formatSequence(1, 400_000), `received ${stdout.length} characters`);
});

for (const mode of ["--tty", "--no-tty"]) {
  Deno.test(`filters that take longer than a daemon may are recorded to their end (${mode})`, async () => {
    await using sandbox = new BackendSandbox();
    const slowFilter = "while read x; do sleep 0.1; echo $x; done";
    const scripts = [
      `exec > >(${slowFilter}); seq 30; exit 3`,
      `exec > >(sort -n | tee copy | ${slowFilter}); seq 30; exit 3`,
      "exec > >(sleep 3; cat); seq 30; exit 3",
      `mkfifo fifo; (${slowFilter}) <fifo & exec >fifo; seq 30; exit 3`,
    ];
    await Promise.all(scripts.map(async (script) => {
      const id = await sandbox.startRun([mode, "bash", "-c", script]);
      assert.equal((await sandbox.runCli(["wait", id])).code, 3);
      assert.equal(await sandbox.readLog(id), formatSequence(1, 30), script);
    }));
  });

  Deno.test(`daemons that keep writing survive the run, whose log says that recording stopped (${mode})`, async () => {
    await using sandbox = new BackendSandbox();
    const buildDaemonScript = (name: string) =>
      `until test -e go; do echo tick || exit; sleep 0.05; done; echo last && : >${name}`;
    const script = `(${buildDaemonScript("plain")}) & echo input | (${buildDaemonScript("piped")}) & (${
      buildDaemonScript("filtered")
    }) | cat & exit 0`;
    const id = await sandbox.startRun([mode, script]);
    await sandbox.runCliOrThrow(["wait", id, "--timeout", "45s"]);
    assert((await sandbox.readLog(id)).endsWith(`tick\n${NOTICE}`));
    await waitUntil(
      "the supervisor to exit",
      () => !sandbox.listProcesses().some(({ command }) => /__supervise/.test(command)),
    );
    Deno.writeTextFileSync(`${sandbox.directory}/go`, "");
    for (const name of ["plain", "piped", "filtered"]) {
      await waitUntil(`the ${name} daemon`, () => Deno.statSync(`${sandbox.directory}/${name}`), {
        retryOnError: true,
      });
    }
  });
}

Deno.test("stop ends the wait for a filter, and keeps the command's result", async () => {
  await using sandbox = new BackendSandbox();
  const filter = "while kill -0 $$ 2>/dev/null; do sleep 0.05; done; echo ready; while read x; do sleep 1; done";
  const id = await sandbox.startUntilReady(["bash", "-c", `exec > >(${filter}); seq 600; exit 3`]);
  await sandbox.runCliOrThrow(["stop", id]);
  assert.partialDeepStrictEqual(await sandbox.getStatus(id), { status: "error", exitCode: 3 });
  assert.equal(await sandbox.readLog(id), `ready\n${NOTICE}`);
});

Deno.test("Ctrl-Z does not leave a command on a terminal suspended", async () => {
  await using sandbox = new BackendSandbox();
  const id = await sandbox.startRun(["kill -s TSTP 0; echo continued"]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.readLog(id), "continued\n");
});
