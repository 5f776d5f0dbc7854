import assert from "node:assert/strict";
import { NatsCluster } from "../../tests/support/nats.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../../tests/support/registry.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { OUTPUT_GENERATORS } from "./inputs.ts";
import { formatNumber, measureDurationMs, type ResultRow } from "./measure.ts";

const CHILD_RUN_COUNT = 200, STEP_COUNT = 5;

/** The number of appends and the lines in each, of the runs that are read. */
const RUN_SHAPES = { "10 lines": [10, 1], "2,000 appends of a line": [2000, 1], "20 MB": [400, 700] };

/** The requests on a run, in order. `{id}` is the run's id. Paths are relative to `SESSIONS_PATH`. */
const REQUESTS: [method: string, path: string, body?: object][] = [
  ["GET", "?limit=100"],
  ["GET", "/overview"],
  ["GET", "/{id}"],
  ["GET", "/{id}/tree"],
  ["GET", "/{id}/progress"],
  ["GET", "/{id}/events?after=3&limit=1000"],
  ["GET", "/{id}/control"],
  ["GET", "/{id}/steps"],
  ["GET", "/{id}/times"],
  ["GET", "/{id}/log"],
  ["GET", "/{id}/log?tail=10000"],
  ["GET", "/{id}/screen"],
  ["GET", "/{id}/lines?tail=200"],
  ["GET", "/{id}/search?q=absent"],
  ["GET", "/{id}/lines?from=1500"],
  ["POST", "/{id}/heartbeat", {}],
  ["POST", "/{id}/message", { message: "text" }],
  ["POST", "/{id}/share", {}],
  ["PATCH", "/{id}", { status: "done" }],
  ["GET", "/stream?root={id}"],
  ["DELETE", "/{id}"],
];

async function createRun(registry: TestRegistry, [appendCount, lineCount]: number[]): Promise<string> {
  const id = await registry.registerRun();
  for (let index = 0; index < appendCount; index++) {
    const lines = Array.from({ length: lineCount }, (_, line) => OUTPUT_GENERATORS.plain(index * lineCount + line));
    await registry.appendLog(id, lines.join(""));
    if (index % (appendCount / STEP_COUNT) > 0) continue;
    await registry.requestOrThrow("POST", `${SESSIONS_PATH}/${id}/events`, {
      kind: "tool-call",
      payload: { step: "x" },
    });
  }
  return id;
}

/** Returns the duration of each of `REQUESTS` in milliseconds, for each of `RUN_SHAPES`. */
async function measureRequests(args: string[]): Promise<number[][]> {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox, { args });
  const parentSessionId = await registry.registerRun();
  await Promise.all(Array.from({ length: CHILD_RUN_COUNT }, () => registry.registerRun({ parentSessionId })));
  // The first run only warms up the routes.
  const ids = await Promise.all([[5, 1], ...Object.values(RUN_SHAPES)].map((shape) => createRun(registry, shape)));
  // A restart empties the caches of recent events.
  await registry.restart("SIGTERM");
  const durations = ids.map((): number[] => []);
  for (const [index, id] of ids.entries()) {
    for (const [method, path, body] of REQUESTS) {
      durations[index].push(
        await measureDurationMs(async () => {
          const response = await registry.fetch(method, SESSIONS_PATH + path.replace("{id}", id), body);
          assert(response.ok, `${method} ${path} returned ${response.status}`);
          await response.body?.pipeTo(new WritableStream());
        }),
      );
    }
  }
  return durations.slice(1);
}

/** Times each route once on runs of several shapes, on both stores. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using nats = await NatsCluster.start(1);
  const durationsByStore = { SQLite: await measureRequests([]), NATS: await measureRequests(["--store", nats.url]) };
  for (const [requestIndex, [method, path]] of REQUESTS.entries()) {
    const cells = Object.entries(durationsByStore).flatMap(([storeName, durations]) =>
      Object.keys(RUN_SHAPES).map((shapeName, shapeIndex) => [
        `${storeName}, ${shapeName}`,
        formatNumber(durations[shapeIndex][requestIndex], "ms"),
      ])
    );
    yield { Request: `\`${method} …${path}\``, ...Object.fromEntries(cells) };
  }
}
