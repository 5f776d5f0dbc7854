import { allowCrossOrigin } from "./access/cors.ts";
import { createOriginGuard } from "./access/origin_guard.ts";
import { HttpError } from "./http_error.ts";
import type { HttpReply } from "./http_reply.ts";
import type { RequestHandler } from "./http_server.ts";
import { createJsonReply, type JsonText, serializeObject } from "./json_text.ts";
import type { RouteMetrics } from "./metrics.ts";
import { createOpenApiDocument } from "./openapi.ts";
import type { RegistryContext } from "./registry_context.ts";
import { dispatchRequest } from "./route.ts";
import { type RouteHandler, Router } from "./router.ts";
import { ROUTES } from "./routes/routes.ts";
import { createWebRoutes } from "./web_routes.ts";

/** Creates the HTTP request handler of `registry`. */
export function createApp(registry: RegistryContext): RequestHandler {
  const router = new Router(createUnknownRouteReply);
  addApiRoutes(router, registry);
  for (const [path, handleRequest] of Object.entries({ ...createPublicRoutes(registry), ...createWebRoutes() })) {
    router.addRoute("GET", path, catchErrors(registry, handleRequest));
  }

  const routeRequest: RequestHandler = (request) => router.routeRequest(request);
  const { allowedOrigins } = registry;
  const handleRequest = allowedOrigins.length > 0 ? allowCrossOrigin(allowedOrigins, routeRequest) : routeRequest;
  const findOriginError = createOriginGuard(registry);
  return (request) => {
    // A load balancer's health check may use any host name for this node.
    const error = request.path === "/healthz" ? undefined : findOriginError(request);
    return error ? error.toReply() : handleRequest(request);
  };
}

function addApiRoutes(router: Router, registry: RegistryContext): void {
  for (const route of ROUTES) {
    const routeMetrics = registry.metrics.getRouteMetrics(route.method, `/v1${route.path}`);
    const handleRequest = catchErrors(
      registry,
      (request, runId) => dispatchRequest(registry, route, request, runId),
      routeMetrics,
    );
    const singularPath = route.path.replace(/^\/(agent|sandbox)e?s/, "/$1");
    for (const path of [route.path, singularPath]) router.addRoute(route.method, `/v1${path}`, handleRequest);
  }
}

/** Returns the handlers of the GET routes that need no credential, by path. */
function createPublicRoutes(registry: RegistryContext): Record<string, RequestHandler> {
  const { store, metrics, feeds } = registry;
  let openApiJson: JsonText<object> | undefined, pendingHealthCheck: Promise<void> | undefined;
  const getOpenApiDocument = (): HttpReply =>
    createJsonReply(openApiJson ??= serializeObject(createOpenApiDocument(ROUTES)));
  return {
    "/openapi.json": getOpenApiDocument,
    "/v1/openapi.json": getOpenApiDocument,
    "/metrics": () => ({
      status: 200,
      headers: { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" },
      body: metrics.renderMetrics(feeds.openStreamCount),
    }),
    "/healthz": async () => {
      if (registry.isDraining) throw new HttpError(503, "the registry is shutting down");
      await (pendingHealthCheck ??= store.checkWritable().finally(() => pendingHealthCheck = undefined));
      return createJsonReply({ status: "ok" });
    },
    // A browser that opens the base URL gets the page. The location is relative, because a proxy may add a prefix.
    "/v1": (request) => {
      if (!request.getHeader("accept")?.includes("text/html")) return createUnknownRouteReply();
      return { status: 302, headers: { Location: request.path.endsWith("/") ? "../" : "./" }, body: "" };
    },
  };
}

function createUnknownRouteReply(): HttpReply {
  return new HttpError(404, "no such route; see /v1/openapi.json").toReply();
}

/** Wraps `handleRequest`, so that its errors become replies. Every reply is counted in `metrics`. */
function catchErrors(registry: RegistryContext, handleRequest: RouteHandler, metrics?: RouteMetrics): RouteHandler {
  return async (request, runId) => {
    const startTime = performance.now();
    let reply: HttpReply;
    try {
      reply = await handleRequest(request, runId);
    } catch (error) {
      const httpError = HttpError.fromError(error);
      if (!httpError) registry.logError(error);
      reply = (httpError ?? new HttpError(500, "internal error")).toReply();
    }
    metrics?.recordRequest(reply.status, startTime);
    return reply;
  };
}
