import assert from "node:assert/strict";
import { quoteShellArgument } from "../../src/text/shell.ts";
import { Dockerd } from "../../tests/support/dockerd.ts";
import { SESSIONS_PATH, startRegistry } from "../../tests/support/registry.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { seedRuns } from "../../tests/support/seed.ts";
import { Sshd } from "../../tests/support/sshd.ts";
import { DETACH_KEY, TestTerminal } from "../../tests/support/terminal.ts";
import { OUTPUT_GENERATORS, writeInputFile } from "./inputs.ts";
import { formatNumber, measureDurationMs, type ResultRow, runShellScript, RUNWATCH_COMMAND } from "./measure.ts";

/** Runs operations on an input of `size`, and yields the name and the duration in milliseconds of each. */
type Benchmark = (sandbox: Sandbox, size: number) => AsyncGenerator<[string, number]>;

function measureCommand(sandbox: Sandbox, args: string): Promise<number> {
  return measureDurationMs(() => runShellScript(sandbox, `${RUNWATCH_COMMAND} ${args} >/dev/null`));
}

function createOutputBenchmark(kind: keyof typeof OUTPUT_GENERATORS): Benchmark {
  return async function* (sandbox, megabytes) {
    writeInputFile(`${sandbox.directory}/input`, kind, megabytes);
    const registry = await startRegistry(sandbox);
    const id = await sandbox.startRun(["read x; cat input; printf '\\033\\\\\\033[m\\nthe end\\n'; sleep 600"]);
    yield [
      "record, with `wait --for`",
      await measureCommand(sandbox, `send ${id} ''; ${RUNWATCH_COMMAND} wait ${id} --for 'the end'`),
    ];
    for (const options of ["", " --plain", " --tail 3", " --screen"]) {
      yield [`\`logs${options}\``, await measureCommand(sandbox, `logs ${id}${options}`)];
    }
    const terminal = new TestTerminal(sandbox, ["attach", id]);
    yield ["`attach`", await measureDurationMs(() => terminal.waitForScreenText("the end"))];
    terminal.typeText(DETACH_KEY);
    await measureCommand(sandbox, `terminate ${id}`);
    for (const [name, path] of [["the feed", `/stream?root=${id}`], ["`GET …/log`", `/${id}/log`]]) {
      yield [
        name,
        await measureDurationMs(async () =>
          (await registry.fetch("GET", SESSIONS_PATH + path)).body!.pipeTo(new WritableStream())
        ),
      ];
    }
  };
}

const measureSingleByteWrites: Benchmark = async function* (sandbox, count) {
  for (const mode of ["--tty", "--no-tty"]) {
    yield [
      `\`run ${mode}\``,
      await measureCommand(sandbox, `run ${mode} dd if=/dev/zero bs=1 count=${count} status=none`),
    ];
  }
};

const measureProcessTermination: Benchmark = async function* (sandbox, count) {
  for (const name of ["stop", "terminate"]) {
    const id = await sandbox.startRun([`for i in $(seq ${count}); do sleep 600 & done; echo ready; wait`]);
    await sandbox.runCliOrThrow(["wait", id, "--for", "ready"]);
    yield [`\`${name}\``, await measureCommand(sandbox, `${name} ${id}`)];
  }
};

const measureStoredRunQueries: Benchmark = async function* (sandbox, count) {
  seedRuns(sandbox.stateDirectory, Array.from({ length: count }, () => ({})));
  const registry = await startRegistry(sandbox);
  yield ["`list --all --json`", await measureCommand(sandbox, "list --all --json")];
  for (const query of ["?limit=100", "?q=target-1999", "/overview", "/overview?q=target-1999"]) {
    yield [
      `\`GET /sessions${query}\``,
      await measureDurationMs(() => registry.requestOrThrow("GET", `${SESSIONS_PATH}${query}`)),
    ];
  }
  for (const args of ["resume --all", "token create", "prune --older-than 1s"]) {
    yield [`\`${args}\``, await measureCommand(sandbox, args)];
  }
};

const measureDeepTree: Benchmark = async function* (sandbox, depth) {
  const registry = await startRegistry(sandbox), root = await registry.registerRun();
  yield [
    "register",
    await measureDurationMs(async () => {
      for (let i = 1, parent = root; i < depth; i++) {
        parent = await registry.registerRun({ parentSessionId: parent, status: "done" });
      }
    }),
  ];
  await registry.requestOrThrow("PATCH", `${SESSIONS_PATH}/${root}`, { status: "done" });
  for (
    const [name, method, path] of [["tree", "GET", `/${root}/tree`], ["feed", "GET", `/stream?root=${root}`], [
      "delete",
      "DELETE",
      `/${root}`,
    ]]
  ) {
    yield [
      name,
      await measureDurationMs(async () => {
        const response = await registry.fetch(method, SESSIONS_PATH + path);
        assert(response.ok, await response.text());
      }),
    ];
  }
};

const measureBackends: Benchmark = async function* (sandbox, megabytes) {
  const { bytes } = writeInputFile(`${sandbox.directory}/input`, "plain", megabytes);
  const registry = await startRegistry(sandbox.cleanup.use(new Sandbox()));
  sandbox.env.RUNWATCH_TOKEN = registry.token;
  await using engine = await Dockerd.start();
  await using sshd = await Sshd.start();
  Object.assign(sandbox.env, engine.env);
  const localBackendOptions = ["pty", "tmux", "screen"].map((name) => ["--backend", name]);
  for (
    const options of [
      ...localBackendOptions,
      [...engine.runArgs, "-v", `${sandbox.directory}:${sandbox.directory}`],
      sshd.runArgs,
    ]
  ) {
    const launchArgs = `run -d --name job ${options.map(quoteShellArgument).join(" ")} cat ${sandbox.directory}/input`;
    yield [options[1], await measureCommand(sandbox, `${launchArgs}; ${RUNWATCH_COMMAND} wait job`)];
    assert((await sandbox.getStatus("job")).logBytes >= bytes);
  }
  yield [
    "`--registry`, until it has all",
    await measureCommand(
      sandbox,
      `run -d --name job --registry ${registry.url} cat input; ${RUNWATCH_COMMAND} wait job --registry ${registry.url}`,
    ),
  ];
};

const BENCHMARKS: [subject: string, small: number, trial: Benchmark][] = [
  ...Object.keys(OUTPUT_GENERATORS).map((
    kind,
  ): [string, number, Benchmark] => [
    `MB of output, ${kind}`,
    10,
    createOutputBenchmark(kind as keyof typeof OUTPUT_GENERATORS),
  ]),
  ["writes of one byte", 100_000, measureSingleByteWrites],
  ["processes", 100, measureProcessTermination],
  ["stored runs", 2000, measureStoredRunQueries],
  ["runs in one chain", 100, measureDeepTree],
  ["MB on a backend", 10, measureBackends],
];

/** Benchmarks the remaining commands, routes and backends at `baseSize` and at ten times that size. */
export default async function* (): AsyncGenerator<ResultRow> {
  for (const [subject, baseSize, benchmark] of BENCHMARKS) {
    const durations: [string, number][][] = [];
    for (const size of [baseSize, baseSize * 10]) {
      await using sandbox = new Sandbox();
      durations.push(await Array.fromAsync(benchmark(sandbox, size)));
    }
    const cells = durations[0].map(([name, durationMs], i) =>
      `${name} ${formatNumber(durationMs)} → ${formatNumber(durations[1][i][1])}`
    );
    yield {
      Input: `${formatNumber(baseSize)} → ${formatNumber(baseSize * 10)} ${subject}`,
      Milliseconds: cells.join("; "),
    };
  }
}
