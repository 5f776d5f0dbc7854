import { unescape } from "node:querystring";
import type { HttpReply } from "./http_reply.ts";
import type { HttpRequest } from "./http_request.ts";

/** Returns the reply to `request`. `runId` is the value of the route's `:id` segment, if it has one. */
export type RouteHandler = (request: HttpRequest, runId?: string) => HttpReply | Promise<HttpReply>;

/** The only parameter of a path is the `:id` segment after `sessions`. */
const RUN_PATH = /^(\/v1\/\w+\/sessions\/)([^/]+)(.*)/;

type HandlersByMethod = Map<string, RouteHandler>;

/** Selects a handler by method and path. A trailing slash is ignored, and HEAD selects the handler of GET. */
export class Router {
  /** Both are keyed by path. A literal path takes precedence over one with `:id`. */
  readonly #literalRoutes = new Map<string, HandlersByMethod>();
  readonly #runRoutes = new Map<string, HandlersByMethod>();
  readonly #handleUnknownRoute: RouteHandler;

  constructor(handleUnknownRoute: RouteHandler) {
    this.#handleUnknownRoute = handleUnknownRoute;
  }

  addRoute(method: string, path: string, handler: RouteHandler): void {
    (path.includes(":id") ? this.#runRoutes : this.#literalRoutes).getOrInsert(path, new Map()).set(method, handler);
  }

  /** Calls the handler that matches `request`. */
  routeRequest(request: HttpRequest): HttpReply | Promise<HttpReply> {
    const method = request.method === "HEAD" ? "GET" : request.method;
    const path = request.path.length > 1 && request.path.endsWith("/") ? request.path.slice(0, -1) : request.path;
    const literalHandler = this.#literalRoutes.get(path)?.get(method);
    if (literalHandler) return literalHandler(request);
    const [, prefix, runId, suffix] = RUN_PATH.exec(path) ?? [];
    const runHandler = runId && this.#runRoutes.get(`${prefix}:id${suffix}`)?.get(method);
    if (!runHandler) return this.#handleUnknownRoute(request);
    return runHandler(request, runId.includes("%") ? unescape(runId) : runId);
  }
}
