import { SESSIONS_PATH, type TestRegistry } from "../../tests/support/registry.ts";
import type { Sandbox } from "../../tests/support/sandbox.ts";
import { ROOT } from "../build/build_steps.ts";
import { encodeHttpRequest, type LogEndpoint } from "./load.ts";

/** Returns the endpoint for run `id` on a registry. */
export function createRunEndpoint(
  { port, token }: Pick<TestRegistry, "port" | "token">,
  id: string,
): LogEndpoint & { id: string } {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  return {
    id,
    port,
    encodeAppendRequest: (message) =>
      encodeHttpRequest(
        port,
        `POST /v1${SESSIONS_PATH}/${id}/events`,
        headers,
        JSON.stringify({ kind: "log", payload: { message } }),
      ),
    feedRequest: encodeHttpRequest(port, `GET /v1${SESSIONS_PATH}/stream?root=${id}`, headers),
  };
}

/** Starts a Durable Streams server and returns a stream factory. With `isOnDisk`, the server syncs each append. */
export async function startDurableStreams(sandbox: Sandbox, isOnDisk: boolean): Promise<() => Promise<LogEndpoint>> {
  const options = JSON.stringify({
    port: 0,
    host: "127.0.0.1",
    ...isOnDisk && { dataDir: `${sandbox.directory}/streams` },
  });
  const script =
    `import("@durable-streams/server").then(async (m) => console.log(await new m.DurableStreamTestServer(${options}).start()))`;
  const port = Number(
    (await sandbox.spawnCli(["-e", script], { program: ["node"], cwd: `${ROOT}.tools/peers` }).stdout.waitForText(
      /127\.0\.0\.1:(\d+)/,
    ))[1],
  );
  return async () => {
    const path = `/${crypto.randomUUID()}`, headers = { "Content-Type": "text/plain" };
    await (await fetch(`http://127.0.0.1:${port}${path}`, { method: "PUT", headers })).bytes();
    return {
      port,
      encodeAppendRequest: (text) => encodeHttpRequest(port, `POST ${path}`, headers, text),
      feedRequest: encodeHttpRequest(port, `GET ${path}?offset=-1&live=sse`, {}),
    };
  };
}

/** Starts a `Deno.serve` without storage or authentication. It echoes a POST's JSON, and keeps a GET response open. */
export async function startBaselineServer(sandbox: Sandbox): Promise<LogEndpoint & { pid: number }> {
  const script =
    `let seq = 0; Deno.serve({ hostname: "127.0.0.1", port: 0, onListen: ({ port }) => console.log(String(port)) },
    async (request) => request.method === "POST" ? Response.json({ ...await request.json(), seq: ++seq })
      : new Response(new ReadableStream({ start: (feed) => feed.enqueue(new Uint8Array(1)) })))`;
  const { stdout, child } = sandbox.spawnCli(["eval", script], { program: [Deno.execPath()] });
  const [, port] = await stdout.waitForText(/(\d+)\n/);
  return { ...createRunEndpoint({ port: Number(port), token: "none" }, "none"), pid: child.pid };
}
