import type { RequestHandler } from "../http_server.ts";

const PREFLIGHT_HEADERS = {
  "Access-Control-Allow-Methods": "GET,HEAD,POST,PATCH,DELETE",
  "Access-Control-Allow-Headers": "Authorization,Content-Type,Last-Event-ID,X-Org-Id",
  "Access-Control-Max-Age": "600",
};

/** Wraps `handleRequest`, so that the pages of `allowedOrigins` can send requests and read the replies. */
export function allowCrossOrigin(allowedOrigins: string[], handleRequest: RequestHandler): RequestHandler {
  return async (request) => {
    const origin = request.getHeader("origin");
    const reply = origin && request.method === "OPTIONS"
      ? { status: 204, headers: PREFLIGHT_HEADERS }
      : await handleRequest(request);
    const headers: Record<string, string> = { Vary: "Origin", ...reply.headers };
    if (origin && allowedOrigins.includes(origin)) {
      headers["Access-Control-Allow-Origin"] = origin;
      headers["Access-Control-Expose-Headers"] = "X-Log-Start,X-Log-End";
    }
    return { ...reply, headers };
  };
}
