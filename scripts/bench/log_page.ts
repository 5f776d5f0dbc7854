import assert from "node:assert/strict";
import { RegistryClient } from "../../src/client/registry_client.ts";
import { startRegistry } from "../../tests/support/registry.ts";
import { Sandbox } from "../../tests/support/sandbox.ts";
import { writeInputFile } from "./inputs.ts";
import { measureRunPage } from "./log_browser.ts";
import { createMeasurementRow, measureDurationMs, type ResultRow } from "./measure.ts";

const LOG_MEGABYTES = Number(Deno.env.get("BENCH_LOG_MEGABYTES") ?? 1000);

const JUMP_COUNT = 20;

/** Measures the run page and the routes that it reads, on a large log that the registry has not read before. */
export default async function* (): AsyncGenerator<ResultRow> {
  for (const kind of ["plain", "coloured"] as const) {
    await using sandbox = new Sandbox();
    const { lines: lineCount } = writeInputFile(`${sandbox.directory}/input`, kind, LOG_MEGABYTES);
    const id = await sandbox.startRun(["--no-tty", "cat input"]);
    await sandbox.runCliOrThrow(["wait", id]);
    const registry = await startRegistry(sandbox);
    const client = new RegistryClient({ baseUrl: registry.url, token: registry.token });
    const createRow = (route: string, durationMs: number, maxMs?: number): ResultRow =>
      createMeasurementRow(
        `${LOG_MEGABYTES} MB, ${kind}: ${route}`,
        "ms",
        durationMs,
        maxMs ? ["≤", maxMs] : undefined,
      );
    const readLine = async (from: number): Promise<void> =>
      assert.equal((await client.text.getLines(id, { from })).lines[0].line, from);

    const tailMs = await measureDurationMs(() => client.text.getLines(id, { tail: 200 }));
    const indexMs = await measureDurationMs(() => readLine(lineCount));
    yield createRow("`/lines?tail=200` before indexing", tailMs, 1000);
    yield createRow("indexing", tailMs + indexMs);
    let slowestMs = 0;
    for (let index = 0; index < JUMP_COUNT; index++) {
      const from = 1 + Math.floor(index * 0.618 % 1 * lineCount);
      slowestMs = Math.max(slowestMs, await measureDurationMs(() => readLine(from)));
    }
    yield createRow(`\`/lines\`, the slowest of ${JUMP_COUNT} jumps`, slowestMs, 300);
    const searchMs = await measureDurationMs(async () => {
      for (let from: number | null = 1; from !== null;) {
        from = (await client.text.searchLines(id, { q: "error: TS2345", from })).next;
      }
    });
    yield createRow("`/search` of the whole log", searchMs);
    yield createRow("`/screen`", await measureDurationMs(() => client.text.getScreen(id)));
    await registry.restart();
    yield* measureRunPage(registry, id, lineCount, `${LOG_MEGABYTES} MB, ${kind}`);
  }
}
