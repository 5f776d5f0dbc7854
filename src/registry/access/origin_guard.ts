import { isIP } from "node:net";
import { HttpError } from "../http_error.ts";
import type { HttpRequest } from "../http_request.ts";
import type { RegistryServerOptions } from "../registry_context.ts";

/**
 * Creates a function that returns an HTTP 403 error if a request's `Host` or `Origin` header is not allowed. The `Host`
 * check prevents DNS rebinding, which requires a host name, so every IP address is allowed.
 */
export function createOriginGuard(options: RegistryServerOptions): (request: HttpRequest) => HttpError | undefined {
  const publicUrl = options.publicUrl ? new URL(options.publicUrl) : undefined;
  const allowedHostNames = new Set(["localhost", publicUrl?.hostname, ...options.allowedHosts]);
  const allowedOrigins = new Set([publicUrl?.origin, ...options.allowedOrigins]);
  let lastAllowedHost: string | undefined;
  return (request) => {
    const { host } = request;
    if (host !== lastAllowedHost) {
      // A URL parser would ignore the user information or the path of a malformed header.
      const hostName = /[@/\\?#]/.test(host) ? host : parseHostName(host);
      if (!allowedHostNames.has(hostName) && !isIP(hostName.replace(/^\[(.*)\]$/, "$1"))) {
        return new HttpError(403, `the host name "${hostName}" is not allowed; start the registry with --allow-host`);
      }
      lastAllowedHost = host;
    }
    const origin = request.getHeader("origin");
    if (origin !== undefined && !allowedOrigins.has(origin) && URL.parse(origin)?.host !== host.toLowerCase()) {
      return new HttpError(403, `the origin "${origin}" is not allowed; start the registry with --cors`);
    }
  };
}

/** Returns the host name in a `Host` header or a URL, or an empty string if `hostOrUrl` is malformed. */
export function parseHostName(hostOrUrl: string): string {
  return URL.parse(hostOrUrl.includes("://") ? hostOrUrl : `http://${hostOrUrl}`)?.hostname.replace(/\.$/, "") ?? "";
}
