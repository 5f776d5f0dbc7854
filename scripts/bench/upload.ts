import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { LIMITS } from "../../src/model/wire.ts";
import { SESSIONS_PATH, startRegistry, type TestRegistry } from "../../tests/support/registry.ts";
import { DENO_DIR, PROGRAM_ARGV, Sandbox } from "../../tests/support/sandbox.ts";
import { waitUntil } from "../../tests/support/wait.ts";
import { ROOT } from "../build/build_steps.ts";
import { writeInputFile } from "./inputs.ts";
import { createComparisonRow, createMeasurementRow, type ResultRow } from "./measure.ts";
import { startDurableStreams } from "./servers.ts";

/** `BENCH_UPLOAD_MB` overrides the size of the output. */
const MEGABYTES = Number(Deno.env.get("BENCH_UPLOAD_MB") ?? 1000);

async function computeDigest(stream: ReadableStream<Uint8Array>): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of stream) hash.update(chunk);
  return hash.digest("hex");
}

/** The two ways to append the file `path` to the stream `url`: its client's defaults, and the library's request size. */
const PEER_SCRIPTS = {
  "its client's `writable()`": `const { DurableStream } = await import("@durable-streams/client");
    const stream = new DurableStream({ url, contentType: headers["Content-Type"] });
    await Readable.toWeb(createReadStream(path)).pipeTo(stream.writable());`,
  "bare 4 MiB requests": `for await (const body of createReadStream(path, { highWaterMark: ${LIMITS.output} })) {
      await (await fetch(url, { method: "POST", headers, body })).bytes();
    }`,
};

/** Returns the duration of one of `PEER_SCRIPTS` under Node, against a Durable Streams server on disk. */
async function measureDurableStreams(script: string, path: string): Promise<number> {
  await using sandbox = new Sandbox();
  const { port } = await (await startDurableStreams(sandbox, true))();
  const url = `http://127.0.0.1:${port}/upload`, headers = { "Content-Type": "application/octet-stream" };
  await (await fetch(url, { method: "PUT", headers })).bytes();
  const program = `import { createReadStream } from "node:fs"; import { Readable } from "node:stream";
    const { url, headers, path } = ${JSON.stringify({ url, headers, path })}, startTime = performance.now();
    ${script}
    console.log(performance.now() - startTime);`;
  const durationMs = await sandbox.runCliOrThrow(["-e", program], { program: ["node"], cwd: `${ROOT}.tools/peers` });
  // An offset ends with the stream's size in bytes.
  const offset = (await fetch(url, { method: "HEAD" })).headers.get("Stream-Next-Offset")!;
  assert(Number(offset.split("_").at(-1)) >= Deno.statSync(path).size, `the stream ends at ${offset}`);
  return Number(durationMs);
}

/** Runs `cat` with `run --registry`, and returns the time until the registry has its output and its result. */
async function measureForwarding(registry: TestRegistry, path: string): Promise<{ id: string; durationMs: number }> {
  await using sandbox = new Sandbox();
  const env = { RUNWATCH_TOKEN: registry.token }, startTime = performance.now();
  const script = '"$@" >/dev/null';
  await sandbox.runCliOrThrow(["-c", script, "sh", ...PROGRAM_ARGV, "run", "--registry", registry.url, "cat", path], {
    program: ["sh"],
    env,
  });
  const { id } = await waitUntil(
    "the forwarded result",
    async () => (await registry.requestOrThrow("GET", `${SESSIONS_PATH}?status=done`)).sessions[0],
  );
  return { id, durationMs: performance.now() - startTime };
}

/** Benchmarks the upload of one run's output on loopback, and checks that the registry stores exactly those bytes. */
export default async function* (): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const path = `${sandbox.directory}/input`,
    { bytes } = writeInputFile(path, "plain", MEGABYTES);
  const expectedDigest = await computeDigest((await Deno.open(path)).readable);
  const getRate = (durationMs: number): number => bytes / 1000 / durationMs;
  const peerRates = new Map<string, number>();
  for (const [name, script] of Object.entries(PEER_SCRIPTS)) {
    peerRates.set(name, getRate(await measureDurableStreams(script, path)));
  }
  const measureLibrary = async (method: string): Promise<{ id: string; durationMs: number; peakMb?: number }> =>
    JSON.parse(
      await sandbox.runCliOrThrow(
        ["run", "-qA", "--no-check", `${ROOT}scripts/bench/upload_process.ts`, method, path],
        { program: [Deno.execPath()], env: { DENO_DIR, RUNWATCH_URL: registry.url, RUNWATCH_TOKEN: registry.token } },
      ),
    );

  for (const method of ["writable", "runCommand", "run --registry"]) {
    const result = method === "run --registry" ? await measureForwarding(registry, path) : await measureLibrary(method);
    const runPath = `${SESSIONS_PATH}/${result.id}`,
      workload = `${MEGABYTES} MB through \`${method}\``;
    assert.equal(await computeDigest((await registry.fetch("GET", `${runPath}/log`)).body!), expectedDigest);
    await registry.requestOrThrow("DELETE", runPath);
    const rate = getRate(result.durationMs);
    yield createMeasurementRow(`${workload}, stored exactly`, "MB/s", rate, ["≥", 100]);
    for (const [name, peerRate] of peerRates) {
      yield createComparisonRow(workload, "MB/s", rate, `Durable Streams on disk, ${name}`, peerRate, ["≥", 2]);
    }
    if ("peakMb" in result) {
      yield createMeasurementRow(`${workload}, peak memory`, "MB", result.peakMb as number, ["≤", 300]);
    }
  }
}
