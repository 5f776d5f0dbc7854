import { hash } from "node:crypto";
import type { RequestHandler } from "./http_server.ts";
import { buildWebAssets } from "./web_assets.ts";

/** Allows only same-origin scripts, connections and images. Forbids parsing strings as HTML, and framing. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "connect-src 'self'",
  "img-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const ASSET_PATHS = ["/", "/icon.svg", "/page.js", "/run-watch.js"];

const ASSET_HEADERS = {
  "Cache-Control": "no-cache",
  "Content-Security-Policy": CONTENT_SECURITY_POLICY,
  "Cross-Origin-Opener-Policy": "same-origin",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
};

/** Returns the handlers of the web assets, by path. The assets are public, and built on the first request. */
export function createWebRoutes(): Record<string, RequestHandler> {
  let pendingAssets: ReturnType<typeof buildWebAssets> | undefined;
  const createHandler = (path: string): RequestHandler => {
    let entityTag: string | undefined;
    return async (request) => {
      const assetsByPath = await (pendingAssets ??= buildWebAssets()).catch((error) => {
        pendingAssets = undefined;
        throw error;
      });
      const { type, body } = assetsByPath[path];
      const headers = { ...ASSET_HEADERS, ETag: entityTag ??= `"${hash("sha256", body, "base64url")}"` };
      // The header is a list, and a proxy that compresses the body adds the prefix `W/`.
      if (request.getHeader("if-none-match")?.includes(entityTag)) return { status: 304, headers };
      return { status: 200, headers: { ...headers, "Content-Type": type }, body };
    };
  };
  return Object.fromEntries(ASSET_PATHS.map((path) => [path, createHandler(path)]));
}
