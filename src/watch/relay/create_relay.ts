import { createChildController } from "../../client/child_controller.ts";
import { RegistryClient } from "../../client/registry_client.ts";
import type { TextRouteName } from "../../client/text_client.ts";
import { createErrorLogger, type Logger } from "../logger.ts";
import { detachServerSignal } from "./detach_signal.ts";
import { RelayHttpError, toErrorResponse } from "./responses.ts";
import {
  type Authorize,
  downloadLog,
  readText,
  type RelayAccess,
  stopRuns,
  streamMultiplexedFeeds,
  streamSingleFeed,
} from "./routes.ts";

/** The credential for the registry: a token, or a token and an org. A falsy value denies the request with 403. */
export type RelayCredential = string | { token: string | undefined; org?: string | null } | null | undefined | false;

/** Options of {@linkcode createRelay}. */
export interface RelayOptions {
  /** The registry's base URL, which ends in `/v1`. If it is unset, every request fails and `logger` receives the cause. */
  baseUrl: string | null | undefined;
  /**
   * Authorizes `access` for the sender of `request`. It is called once for each run, even on a multiplexed connection,
   * and the `root` parameter in the URL of `request` always equals `access.session`.
   */
  credential(request: Request, access: RelayAccess): RelayCredential | Promise<RelayCredential>;
  /** Receives the errors of the registry and of `credential`, which are not sent to the browser. */
  logger?: Logger;
}

/**
 * Returns a handler for `GET …/stream`, `…/log`, `…/lines`, `…/search`, `…/steps` and `…/screen`, and `POST …/stop`,
 * under any prefix, so that a browser can watch and stop runs without the registry's token. The handler never rejects.
 *
 * @example
 * ```ts
 * import { createRelay } from "@runwatch/runwatch";
 *
 * const owners = new Map([["some-session", "Bearer ada"]]);
 * const relay = createRelay({
 *   baseUrl: "http://127.0.0.1:7433/v1",
 *   credential: (request, { session = "" }) =>
 *     owners.get(session) === request.headers.get("Authorization") && "the registry's token",
 * });
 *
 * const response = await relay(new Request("http://chat.test/runs/stream?root=some-session"));
 * console.assert(response.status === 403);
 * ```
 */
export function createRelay(options: RelayOptions): (request: Request) => Promise<Response> {
  const logError = createErrorLogger(options.logger);

  async function authorizeRequest(request: Request, access: RelayAccess): Promise<RegistryClient> {
    const credential = await options.credential(withRootParameter(request, access.session), access);
    const { token, org } = typeof credential === "string" ? { token: credential, org: undefined } : credential || {};
    if (!token) throw new RelayHttpError(403);
    return new RegistryClient({ baseUrl: options.baseUrl ?? "", token, org });
  }

  return async (serverRequest) => {
    const request = detachServerSignal(serverRequest);
    const url = new URL(request.url);
    const authorizeAccess: Authorize = (access) => authorizeRequest(request, access);
    const upstream = createChildController(request.signal);
    try {
      const route = url.pathname.replace(/\/+$/, "").split("/").at(-1);
      switch (`${request.method} ${route}`) {
        case "GET stream":
          return url.searchParams.has("feeds")
            ? streamMultiplexedFeeds(url, authorizeAccess, upstream, logError)
            : await streamSingleFeed(request, url, authorizeAccess, upstream);
        case "GET log":
          return await downloadLog(url, authorizeAccess, upstream);
        case "GET lines":
        case "GET search":
        case "GET steps":
        case "GET screen":
          return await readText(route as TextRouteName, url, authorizeAccess, upstream);
        case "POST stop":
          return await stopRuns(request, url, authorizeAccess);
        default:
          throw new RelayHttpError(
            404,
            "the relay serves GET stream, log, lines, search, steps and screen, and POST stop",
          );
      }
    } catch (error) {
      return toErrorResponse(error, upstream.signal, logError);
    }
  };
}

/** Returns `request` with `root` as its only run parameter, so a host that authorizes by URL checks the correct run. */
function withRootParameter(request: Request, root: string | undefined): Request {
  const url = new URL(request.url);
  if (url.searchParams.getAll("root").join() === (root ?? "")) return request;
  url.searchParams.delete("feeds");
  if (root) url.searchParams.set("root", root);
  else url.searchParams.delete("root");
  return new Request(url, request);
}
