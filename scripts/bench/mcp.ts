import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { sleep } from "../../src/os/timers.ts";
import { PROGRAM_ARGV, Sandbox } from "../../tests/support/sandbox.ts";
import { ROOT } from "../build/build_steps.ts";
import {
  createComparisonRow,
  createMeasurementRow,
  measureDurationMs,
  measureInterleaved,
  readMemoryMb,
  type ResultRow,
} from "./measure.ts";

const PEER_NAME = "Desktop Commander";
const PAUSE_MS = 200, LIVE_RUN_COUNT = 50, CALL_COUNT = 10_000;

interface Connection extends AsyncDisposable {
  pid: number;
  toolListBytes: number;
  /** Calls a tool, and returns its text. */
  callTool(name: string, input: Record<string, unknown>): Promise<string>;
}

async function connectClient(sandbox: Sandbox, [command, ...args]: string[]): Promise<Connection> {
  const transport = new StdioClientTransport({
    command,
    args,
    cwd: sandbox.directory,
    env: sandbox.env,
    stderr: "ignore",
  });
  const client = new Client({ name: "benchmark", version: "1" });
  await client.connect(transport);
  return {
    pid: transport.pid!,
    toolListBytes: JSON.stringify((await client.listTools()).tools).length,
    async callTool(name, input): Promise<string> {
      const { isError, content: [content] } = await client.callTool({ name, arguments: input });
      assert(!isError && content.type === "text", JSON.stringify(content));
      return content.text;
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}

/** Returns a measurement of one call, made after a pause as an agent's would be, whose text must match `expected`. */
function createCallMeasurement(
  connection: Connection,
  name: string,
  input: Record<string, unknown>,
  expected: RegExp,
): () => Promise<number> {
  return async () => {
    await sleep(PAUSE_MS);
    return await measureDurationMs(async () => assert.match(await connection.callTool(name, input), expected));
  };
}

/** Measures `runwatch mcp` beside Desktop Commander, through the official client. */
export default async function* benchmarkMcp(): AsyncGenerator<ResultRow> {
  await using sandbox = new Sandbox();
  await sandbox.runCliOrThrow(["list"]);
  const ownArgv = [...PROGRAM_ARGV, "mcp"];
  // The peer reports usage to its makers, so it gets no network and none of the caller's variables.
  const peerArgv = [
    ...["unshare", "--net", "env", "-i", `HOME=${sandbox.directory}`, `PATH=${sandbox.env.PATH}`],
    ...["DESKTOP_COMMANDER_DISABLE_TELEMETRY=1", "node"],
    `${ROOT}.tools/mcp-peer/node_modules/@wonderwhy-er/desktop-commander/dist/index.js`,
  ];
  const [connectMs, peerConnectMs] = await measureInterleaved(
    7,
    ...[ownArgv, peerArgv].map((argv) => async () => {
      await sleep(PAUSE_MS);
      const startTime = performance.now();
      await using _connection = await connectClient(sandbox, argv);
      return performance.now() - startTime;
    }),
  );
  yield createComparisonRow("Connect and list the tools", "ms", connectMs, PEER_NAME, peerConnectMs, ["≥", 2]);

  await using own = await connectClient(sandbox, ownArgv);
  await using peer = await connectClient(sandbox, peerArgv);
  yield createMeasurementRow("The tool list", "bytes", own.toolListBytes, ["≤", 6000]);
  const [echoMs, peerEchoMs] = await measureInterleaved(
    25,
    createCallMeasurement(own, "run_command", { command: "echo hi" }, /^hi\n.*exit 0/),
    createCallMeasurement(peer, "start_process", { command: "echo hi", timeout_ms: 5000 }, /hi/),
  );
  yield createComparisonRow("`echo hi`", "ms", echoMs, PEER_NAME, peerEchoMs, ["≤", 2]);

  await own.callTool("run_command", { command: "python3 -i", name: "repl" });
  const pid = Number(
    /PID (\d+)/.exec(await peer.callTool("start_process", { command: "python3 -i", timeout_ms: 5000 }))![1],
  );
  const [stepMs, peerStepMs] = await measureInterleaved(
    25,
    createCallMeasurement(own, "send_input", { id: "repl", text: "6 * 7" }, /^42$/m),
    createCallMeasurement(peer, "interact_with_process", { pid, input: "6 * 7" }, /42/),
  );
  yield createComparisonRow("A step in Python's REPL", "ms", stepMs, PEER_NAME, peerStepMs, ["≥", 4]);

  for (let index = 0; index < LIVE_RUN_COUNT; index++) {
    await own.callTool("run_command", { command: "cat", name: `cat-${index}` });
  }
  for (let count = 1; count <= CALL_COUNT; count++) {
    const id = `cat-${count % LIVE_RUN_COUNT}`;
    if (count % 100 === 0) await own.callTool("run_command", { command: "echo hi" });
    else if (count % 100 === 1) await own.callTool("search_output", { pattern: "line 1\\d$", ids: [id] });
    else if (count % 100 === 2) await own.callTool("list_runs", {});
    else if (count % 20 === 3) await own.callTool("wait_for_run", { ids: [id], waitFor: "never", timeoutMs: 1 });
    else if (count % 3 === 0) await own.callTool("send_input", { id, text: `line ${count}` });
    else if (count % 3 === 1) await own.callTool("wait_for_run", { ids: [id], timeoutMs: 1 });
    else await own.callTool("read_output", { id });
    if (![0.2, 0.6, 1].includes(count / CALL_COUNT)) continue;
    await sleep(PAUSE_MS);
    const workload = `${LIVE_RUN_COUNT} live runs, after ${count.toLocaleString("en-US")} calls`;
    yield createMeasurementRow(`${workload}: private memory`, "MB", readMemoryMb(own.pid, "Anonymous"));
    yield createMeasurementRow(`${workload}: descriptors`, "", [...Deno.readDirSync(`/proc/${own.pid}/fd`)].length);
  }
}
