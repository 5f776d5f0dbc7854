import type { z } from "zod";
import { acquireOutputBuffer, releaseOutputBuffer } from "../model/output_buffer_pool.ts";
import type { Run } from "../model/run.ts";
import { LIMITS } from "../model/wire.ts";
import { concatBytes } from "../text/bytes.ts";
import {
  authenticateRequest,
  canAccessRun,
  createAccessDeniedError,
  findRequestedRun,
  type Principal,
} from "./access/principal.ts";
import { createSessionNotFoundError, HttpError } from "./http_error.ts";
import type { HttpReply } from "./http_reply.ts";
import type { HttpRequest } from "./http_request.ts";
import { createJsonReply, type JsonText } from "./json_text.ts";
import type { RegistryContext } from "./registry_context.ts";
import { parseJsonBody, readBodyChunks } from "./request_body.ts";

/** An authenticated, authorized and validated request. */
export interface RouteRequest<Path extends string, Body, Query> {
  registry: RegistryContext;
  request: HttpRequest;
  principal: Principal;
  /** The run that the `:id` path parameter identifies. */
  run: Path extends `${string}:id${string}` ? Run : Run | undefined;
  body: Body;
  query: Query;
}

/** The result of a handler: a value that matches the schema `Reply`, or a complete reply if `Reply` is a media type. */
type HandlerResult<Reply> = Reply extends z.ZodType<infer T> ? T | JsonText<T> : HttpReply;

/** The definition from which a route is validated, handled and documented. */
export interface Route<
  Path extends string = string,
  Body = unknown,
  Query = unknown,
  Reply extends z.ZodType | string = z.ZodType | string,
> {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  /** Relative to `/v1`. The prefixes `/agents/` and `/sandboxes/` are also served in their singular forms. */
  path: Path;
  summary: string;
  /** The access levels that may use the route in addition to `write`. */
  additionalAccess?: Principal["access"][];
  /** Makes further access checks before the body is read. It throws to refuse the request. */
  authorizeRequest?(registry: RegistryContext, principal: Principal): void;
  /** The body's schema, alternative schemas with a function that selects one, or the media type of a `Uint8Array`. */
  body?: z.ZodType<Body> | "application/octet-stream" | {
    oneOf: z.ZodType<Body>[];
    selectSchema(body: object): z.ZodType<Body>;
  };
  query?: z.ZodType<Query>;
  /** The schema of a JSON reply, or the media type of any other reply. */
  reply: Reply;
  /** The HTTP status of a successful JSON reply. Default: 200. */
  status?: number;
  handleRequest(request: RouteRequest<Path, Body, Query>): Promise<HandlerResult<NoInfer<Reply>>>;
}

/** Returns `route`, after the compiler has checked its handler against its path and schemas. */
export function defineRoute<Path extends string, Body, Query, Reply extends z.ZodType | string>(
  route: Route<Path, Body, Query, Reply>,
): Route {
  return route as Route;
}

/** Checks the credential, `runId`, the access level and the input of `request`, in that order, then calls the handler. */
export async function dispatchRequest(
  registry: RegistryContext,
  route: Route,
  request: HttpRequest,
  runId?: string,
): Promise<HttpReply> {
  const { requests, bodyBytes } = registry.quotas;
  // The token and the run are read concurrently, which takes one round trip on a cluster.
  const [principal, run] = await Promise.all([
    authenticateRequest(registry, request),
    runId === undefined ? undefined : findRequestedRun(registry.store, runId),
  ]);
  if (runId !== undefined && !canAccessRun(principal, run)) throw createSessionNotFoundError();
  if (principal.access !== "write" && !route.additionalAccess?.includes(principal.access)) {
    throw createAccessDeniedError(principal);
  }
  route.authorizeRequest?.(registry, principal);
  requests.assertBelowLimit(principal);
  requests.addUsage(principal, 1);
  let reservedByteCount = 0, isFinished = false;
  const reserveBytes = (byteCount: number): void => {
    if (isFinished) throw new HttpError(408, "the request timed out");
    bodyBytes.assertBelowLimit(principal);
    bodyBytes.addUsage(principal, byteCount);
    reservedByteCount += byteCount;
  };
  try {
    const query = route.query && parseInput(route.query, getQueryParameters(request));
    const maxBodyBytes = typeof route.body === "string" ? LIMITS.output : LIMITS.body;
    const body = route.body && parseBody(route.body, await readBodyChunks(request, maxBodyBytes, reserveBytes));
    const result = await route.handleRequest({ registry, request, principal, run, body, query });
    if (body instanceof Uint8Array) releaseOutputBuffer(body);
    return typeof route.reply === "string" ? result as HttpReply : createJsonReply(result, route.status);
  } finally {
    isFinished = true;
    requests.addUsage(principal, -1);
    bodyBytes.addUsage(principal, -reservedByteCount);
  }
}

function parseBody(definition: NonNullable<Route["body"]>, chunks: Uint8Array[]): unknown {
  if (typeof definition === "string") return concatBytes(chunks, acquireOutputBuffer);
  const json = parseJsonBody(chunks);
  return parseInput("oneOf" in definition ? definition.selectSchema(json) : definition, json);
}

/** Returns the trimmed query parameters. Empty values are omitted. */
function getQueryParameters({ searchParams }: HttpRequest): Record<string, string> {
  const entries = [...searchParams].map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value !== ""));
}

/**
 * Parses `input`, or throws HTTP 400. A custom message in `schema` is the protocol's text and is sent unchanged. A
 * default zod message, which starts with a capital letter, is prefixed with the property path.
 */
function parseInput<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues;
  throw new HttpError(400, /^[A-Z]/.test(message) ? `${path.join(".")}: ${message}` : message);
}
