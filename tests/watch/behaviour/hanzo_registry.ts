// A mock of Hanzo chat's registry, without runwatch's extensions: server-assigned ids, single non-idempotent appends,
// four statuses, and a live feed with no replay, cursor or `end` frame.
import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";

export class HanzoRegistry {
  url = "";
  sessions = new Map();
  /** The requests that received status 400 or 404. */
  rejectedRequests: string[] = [];
  #feeds = new Set<{ root: string | null; res: http.ServerResponse }>();
  #server = http.createServer(async (req, res) => {
    const url = new URL(req.url!, "http://hanzo.test");
    if (url.pathname.endsWith("/stream")) {
      res.writeHead(200, { "Content-Type": "text/event-stream" }).write(": stream open\n\n");
      return void this.#feeds.add({ root: url.searchParams.get("root"), res });
    }
    const [status, reply] = this.#handleRequest(req.method!, url, await json(req).catch(() => ({})));
    if (status === 400 || status === 404) this.rejectedRequests.push(`${req.method} ${url.pathname}`);
    res.writeHead(status, { "Content-Type": "application/json" })
      .end(JSON.stringify(status < 400 ? reply : { status, error: reply }));
  });

  static async start() {
    const registry = new HanzoRegistry();
    await once(registry.#server.listen(0, "127.0.0.1"), "listening");
    registry.url = `http://127.0.0.1:${(registry.#server.address() as { port: number }).port}/v1`;
    return registry;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  /** Stores an event and sends it to the session's feeds. */
  appendEvent(id: string, kind: string, payload: unknown) {
    const { log, session } = this.sessions.get(id);
    const event = { id: `evt_${log.length}`, sessionId: id, seq: ++session.events, kind, payload };
    log.push(event);
    this.#broadcastFrame(id, "event", event);
    return event;
  }

  #broadcastFrame(id: string, name: string, value: unknown) {
    const frame = `event: ${name}\ndata: ${JSON.stringify({ [name]: value })}\n\n`;
    for (const { root, res } of this.#feeds) if (root === id) res.write(frame);
  }

  #handleRequest(method: string, url: URL, body): [number, unknown] {
    const [id, route = ""] = url.pathname.split("/").slice(4);
    if (!id && method === "GET") return [200, { sessions: [] }];
    if (!id) {
      const id = `sess_${crypto.randomUUID().replaceAll("-", "")}`;
      const { agent, title, host } = body;
      const session = { id, rootSessionId: id, agent, title, host, status: "running", events: 0 };
      this.sessions.set(id, { session, log: [] });
      return [201, session];
    }
    if (!this.sessions.has(id)) return [404, "session not found"];
    const { session, log } = this.sessions.get(id);
    switch (`${method} ${route}`) {
      case "GET ":
        return [200, { ...session, recentEvents: log.slice(0, 50) }];
      case "PATCH ":
        if (!["running", "paused", "done", "error"].includes(body.status ?? "running")) return [400, "bad status"];
        if (["done", "error"].includes(body.status)) session.endedAt = new Date().toISOString();
        session.status = body.status ?? session.status;
        this.#broadcastFrame(id, "session", session);
        return [200, session];
      case "POST events": {
        const text = JSON.stringify(body.payload ?? null);
        if (!body.kind || new Blob([text]).size > 65_536) return [400, "bad kind, or payload too large"];
        return text.includes("PRIVATE KEY") ? [422, "secret"] : [201, this.appendEvent(id, body.kind, body.payload)];
      }
      case "GET control": {
        const after = Number(url.searchParams.get("after"));
        const commands = log.filter(({ kind, seq }) => kind === "control" && seq > after)
          .map(({ seq, payload }) => ({ seq, ...payload }));
        return [200, { commands, cursor: commands.at(-1)?.seq ?? after }];
      }
      default:
        return [404, "no such route"];
    }
  }
}
