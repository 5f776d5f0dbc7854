import type { RegistryOptions } from "../client/registry_client.ts";
import { RunwatchError } from "../model/errors.ts";

/**
 * Returns the registry that `registryUrl` selects, or else `RUNWATCH_URL` in `environment`, or undefined for none.
 *
 * @throws {RunwatchError} `usage`, for a malformed URL or a missing `RUNWATCH_TOKEN`.
 */
export function getRegistryConfig(
  registryUrl: string | undefined,
  environment: Record<string, string>,
): RegistryOptions | undefined {
  const urlText = (registryUrl ?? environment.RUNWATCH_URL)?.trim(), token = environment.RUNWATCH_TOKEN?.trim();
  // The command of a forwarded run inherits `RUNWATCH_URL` but not `RUNWATCH_TOKEN`.
  if (!urlText || (!token && registryUrl === undefined && environment.RUNWATCH_RUN_ID)) return undefined;
  const url = URL.parse(urlText);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search || url.hash) {
    // The message omits the value, which may contain a credential.
    throw new RunwatchError(
      "usage",
      "Invalid registry URL: it must look like http://host:7433/v1; correct --registry or RUNWATCH_URL.",
    );
  }
  if (!token) {
    throw new RunwatchError(
      "usage",
      `The registry at ${url.host} requires a token; set RUNWATCH_TOKEN to one from "runwatch token create".`,
    );
  }
  return {
    baseUrl: url.origin + (url.pathname.replace(/\/+$/, "") || "/v1"),
    token,
    org: environment.RUNWATCH_ORG || undefined,
  };
}
