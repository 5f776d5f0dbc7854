// Kills launchers, supervisors and the registry in a seeded order, and checks every run's log, status and processes.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { openRunClient } from "../../src/control/open_run_client.ts";
import { sleep } from "../../src/os/timers.ts";
import { readText } from "../control/fixture.ts";
import { Dockerd } from "../support/dockerd.ts";
import { killProcess } from "../support/processes.ts";
import { startRegistry } from "../support/registry.ts";
import { requirePrograms } from "../support/require_programs.ts";
import { Sandbox } from "../support/sandbox.ts";
import { Sshd } from "../support/sshd.ts";
import { waitUntil } from "../support/wait.ts";
import { BackendSandbox, createUniqueSleepCommand, findCommandLines } from "./support.ts";

const SEED = Number(Deno.env.get("RUNWATCH_TEST_SEED") ?? 1);
const TEST_OPTIONS = requirePrograms("root", "docker", "dockerd", "busybox", "ssh", "sshd", "tmux", "screen");
const LINES_PER_STEP = 200;

/** A run under test. Its command prints numbered lines until the file `finish` exists, and then exits or sleeps. */
interface Subject {
  name: string;
  flags: string[];
  /** Undefined if the command sleeps until it is stopped. */
  exitCode?: number;
  sleepCommand: string;
  /** Whether its command outlives the supervisor. */
  isAdoptable: boolean;
  wasKilled?: boolean;
}

function buildScript(directory: string, { name, exitCode, sleepCommand }: Subject) {
  const ending = exitCode === undefined ? `${sleepCommand} & ${sleepCommand}` : `exit ${exitCode}`;
  return `count=0; until [ -e ${directory}/finish ]; do
    seq $((count + 1)) $((count + ${LINES_PER_STEP})) | sed 's/$/ é/'; count=$((count + ${LINES_PER_STEP})); sleep 0.3
    done; echo $count >${directory}/${name}.count; echo finished; ${ending} # ${sleepCommand}`;
}

function formatExpectedLog(lineCount: number) {
  return `${Array.from({ length: lineCount }, (_, index) => `${index + 1} é\n`).join("")}finished\n`;
}

Deno.test(
  `random kills lose no output, falsify no status and stop no other run (seed ${SEED})`,
  TEST_OPTIONS,
  async () => {
    const [engine, sshd] = await Promise.all([Dockerd.start(), Sshd.start()]);
    await using _engine = engine, _sshd = sshd;
    await using server = new Sandbox(), sandbox = new BackendSandbox();
    const { directory } = sandbox, registry = await startRegistry(server);
    Object.assign(sandbox.env, engine.env, { RUNWATCH_TOKEN: registry.token });
    sandbox.installOnPath();
    const context = { stateDirectory: sandbox.stateDirectory, environment: sandbox.env, workingDirectory: directory };
    using client = await openRunClient(context);
    using registryClient = await openRunClient(context, registry.url);
    const randomValues = await fc.sample(fc.noBias(fc.nat(9999)), { seed: SEED, numRuns: 100 });
    const pickItem = <T>(items: T[]) => items[randomValues.pop()! % items.length];

    const dockerFlags = [...engine.runArgs, "-v", `${directory}:${directory}`];
    const backendFlags = {
      pty: [],
      tmux: ["--backend", "tmux"],
      screen: ["--backend", "screen"],
      docker: dockerFlags,
      "docker-pipes": [...dockerFlags, "--no-tty"],
      ssh: sshd.runArgs,
      "ssh-forwarded": [...sshd.runArgs, "--registry", registry.url],
      "pty-forwarded": ["--registry", registry.url],
    };
    const createSubject = (name: string, flags: string[], exitCode?: number): Subject => (
      { name, flags, exitCode, sleepCommand: createUniqueSleepCommand(), isAdoptable: /^(docker|ssh)/.test(name) }
    );
    const subjects = Object.entries(backendFlags)
      .map(([name, flags]) => createSubject(name, flags, pickItem([0, 7, undefined])));
    const startSubject = (
      subject: Subject,
    ) => ["run", "-d", "--name", subject.name, ...subject.flags, buildScript(directory, subject)];
    const nested = createSubject("nested", []), unrelated = createSubject("unrelated", []);
    Deno.writeTextFileSync(`${directory}/nested.sh`, buildScript(directory, nested));
    // The parent starts a run of its own, and adopts any orphan that it lists.
    const parentScript =
      `runwatch run -d --name nested "$(cat nested.sh)"; while read x; do runwatch list; echo listed $x; done`;
    await Promise.all([
      ...[...subjects, unrelated].map((subject) => sandbox.runCliOrThrow(startSubject(subject))),
      sandbox.startRun(["--name", "parent", parentScript]),
    ]);
    await waitUntil("the nested run", () => client.getRun("nested"), { retryOnError: true });

    const killSupervisor = async (subject: Subject) => {
      const { report } = await client.getRun(subject.name);
      if (report.status !== "running") return;
      subject.wasKilled = true;
      killProcess(report.supervisorPid!);
      using lock = await Deno.open(`${sandbox.stateDirectory}/runs/${report.id}/lock`);
      await lock.lock(false);
    };
    const adoptable = subjects.filter(({ isAdoptable }) => isAdoptable), interrupted: Subject[] = [];
    const faults = [
      () => killSupervisor(pickItem(adoptable)),
      () => killSupervisor(pickItem(subjects)),
      () => registry.restart(),
      async (step: number) => {
        await killSupervisor(pickItem(adoptable));
        const parent = await client.getRun("parent");
        await parent.sendInput({ text: `${step}` });
        await parent.waitUntil({ pattern: new RegExp(`listed ${step}`) });
      },
      async (step: number) => {
        const [backend, flags] = pickItem(Object.entries(backendFlags).slice(0, 6));
        const subject = createSubject(`${backend}-${step}`, flags, 0),
          launcher = sandbox.spawnCli(startSubject(subject));
        interrupted.push(subject);
        // The delay selects the phase of the launch that the kill interrupts.
        await Promise.race([sleep(pickItem([150, 300, 450, 600, 900])), launcher.child.status]);
        killProcess(launcher.child);
      },
    ];
    for (let step = 0; step < 2 * faults.length; step++) await (faults[step] ?? pickItem(faults))(step);

    // A child is stopped with its parent. The runs that the parent has only adopted are not.
    assert.equal((await client.getRun("nested")).report.status, "running");
    await (await client.getRun("parent")).stopRun();
    assert.equal((await client.getRun("nested")).report.status, "stopped");
    assert.deepEqual(findCommandLines(nested.sleepCommand), []);
    Deno.writeTextFileSync(`${directory}/finish`, "");
    const checkSubject = async (subject: Subject) => {
      const { name, exitCode, sleepCommand } = subject, isLost = subject.wasKilled && !subject.isAdoptable;
      const run = await client.getRun(name);
      await run.waitUntil(exitCode === undefined ? { pattern: /finished/ } : {});
      const { status, exitCode: actualExitCode } = await (await run.reloadRun()).stopRun();
      assert.equal(status, isLost ? "lost" : exitCode === undefined ? "stopped" : exitCode ? "error" : "done", name);
      if (isLost || exitCode !== undefined) assert.equal(actualExitCode, isLost ? null : exitCode, name);
      assert.deepEqual(findCommandLines(sleepCommand), [], name);
      const rawLog = await readText((await run.reloadRun()).readOutput()), log = rawLog.replaceAll("\r\n", "\n");
      const lineCount = isLost ? log.split("\n").length : Number(Deno.readTextFileSync(`${directory}/${name}.count`));
      // A terminal may echo the interrupt of a stop, and a lost run's log may end inside a line.
      const isExpected = isLost
        ? formatExpectedLog(lineCount).startsWith(log.replace(/[^\n]*$/, ""))
        : log.replace(/\^C$/, "") === formatExpectedLog(lineCount);
      assert(isExpected, `The log of ${name} differs from its output: ...${log.slice(-100)}`);
      if (isLost || !name.endsWith("forwarded")) return;
      await (await registryClient.getRun(run.report.id)).waitForExit();
      const forwardedLog = await readText((await registryClient.getRun(run.report.id)).readOutput());
      assert(forwardedLog === rawLog, `The registry's log of ${name} differs`);
    };
    await Promise.all(subjects.map(checkSubject));
    // No stop so far has touched this run.
    assert.equal((await client.getRun("unrelated")).report.status, "running");
    await checkSubject(unrelated);
    // An interrupted launch either starts a complete run or starts nothing.
    for (const subject of interrupted) {
      if (await client.getRun(subject.name).catch(() => false)) await checkSubject(subject);
      else assert.deepEqual(findCommandLines(subject.sleepCommand), [], subject.name);
    }
  },
);
