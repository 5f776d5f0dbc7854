// Private NATS servers on loopback. Disposal kills the processes and deletes their files.
import assert from "node:assert/strict";
import { connect } from "@nats-io/transport-node";
import { findFreePort } from "./free_port.ts";
import { Sandbox } from "./sandbox.ts";
import { waitUntil } from "./wait.ts";

const RETRY = { retryOnError: true };

export class NatsServer {
  name: string;
  port = findFreePort();
  routePort = findFreePort();
  monitorPort = findFreePort();
  url = `nats://127.0.0.1:${this.port}`;
  storeDirectory: string;
  #sandbox: Sandbox;
  #process?: ReturnType<Sandbox["spawnCli"]>;

  constructor(sandbox: Sandbox, name: string) {
    this.#sandbox = sandbox;
    this.name = name;
    this.storeDirectory = `${sandbox.directory}/${name}`;
  }

  get pid() {
    return this.#process!.child.pid;
  }

  /** Starts the server. A restart reuses its store directory and ports. */
  async start() {
    const env = { PATH: `${Deno.env.get("PATH")}:/usr/sbin` };
    this.#process = this.#sandbox.spawnCli(["-c", `${this.storeDirectory}.conf`], { program: ["nats-server"], env });
    await this.#process.stderr.waitForText("Server is ready");
  }

  async kill() {
    this.#process!.child.kill("SIGKILL");
    await this.#process!.waitForExit();
  }

  /** Fetches an HTTP monitoring endpoint, such as `jsz?consumers=true`. */
  async fetchMonitorPage(page: string) {
    return await (await fetch(`http://127.0.0.1:${this.monitorPort}/${page}`)).json();
  }
}

/** The permissions that docs/cluster.md lists, without those for input. */
export const DOCUMENTED_PERMISSIONS = `{
    publish: ["runwatch.>", "$JS.API.STREAM.*.RUNWATCH_ROWS", "$JS.API.STREAM.*.RUNWATCH_LOG", "$JS.FC.>",
      "$JS.API.*.*.*.RUNWATCH_ROWS", "$JS.API.*.*.*.RUNWATCH_LOG", "$JS.API.CONSUMER.CREATE.*"]
    subscribe: ["runwatch.turn", "_INBOX.>"]
  }`;

export class NatsCluster {
  #sandbox = new Sandbox();
  servers: NatsServer[];
  /** The value for `--store`. */
  url: string;

  private constructor(serverCount: number) {
    this.servers = Array.from({ length: serverCount }, (_, index) => new NatsServer(this.#sandbox, `n${index}`));
    this.url = this.servers.map((server) => server.url).join(",");
  }

  /** Starts one server, or a cluster, and waits until JetStream is ready. `config` is appended to each config file. */
  static async start(serverCount = 1, config = "") {
    const nats = new NatsCluster(serverCount);
    try {
      const routes = nats.servers.map(({ routePort }) => `"nats://127.0.0.1:${routePort}"`);
      await Promise.all(nats.servers.map((server) => {
        const lines = [
          `server_name: ${server.name}`,
          `listen: "127.0.0.1:${server.port}"`,
          `http: "127.0.0.1:${server.monitorPort}"`,
          /^jetstream/m.test(config) ? "" : `jetstream { store_dir: "${server.storeDirectory}" }`,
          serverCount > 1 ? `cluster { name: test, listen: "127.0.0.1:${server.routePort}", routes: [${routes}] }` : "",
          config,
        ];
        Deno.writeTextFileSync(`${server.storeDirectory}.conf`, lines.join("\n"));
        return server.start();
      }));
      if (serverCount > 1) {
        await waitUntil("a JetStream meta leader with all replicas current", async () => {
          const pages = await Promise.all(nats.servers.map((server) => server.fetchMonitorPage("jsz")));
          return pages.some(({ meta_cluster }) =>
            meta_cluster.replicas?.filter((peer: { current: boolean }) => peer.current).length === serverCount - 1
          );
        }, RETRY);
      }
      return nats;
    } catch (error) {
      await nats[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** Sends one JetStream API request, such as `STREAM.INFO.RUNWATCH_LOG`, and asserts that it succeeds. */
  async requestApi(subject: string, body?: object) {
    const connection = await connect({ servers: this.url.split(",") });
    try {
      const reply = await connection.request(`$JS.API.${subject}`, body && JSON.stringify(body), { timeout: 10_000 });
      // deno-lint-ignore no-explicit-any
      const result = reply.json<any>();
      assert.equal(result.error, undefined);
      return result;
    } finally {
      await connection.close();
    }
  }

  /** Waits until `stream` has a leader, and returns that server. */
  waitForLeader(stream: string) {
    return waitUntil(`a leader of ${stream}`, async () => {
      const { cluster } = await this.requestApi(`STREAM.INFO.${stream}`);
      return this.servers.find((server) => server.name === cluster.leader);
    }, RETRY);
  }

  [Symbol.asyncDispose]() {
    return this.#sandbox[Symbol.asyncDispose]();
  }
}
