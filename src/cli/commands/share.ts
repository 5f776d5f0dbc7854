import { buildCommand } from "@stricli/core";
import { resolveRun } from "../../control/resolve_run.ts";
import { createSignInLink, createToken, DEFAULT_TOKEN_TTL_MS } from "../../registry/access/tokens.ts";
import { RunwatchError } from "../../model/errors.ts";
import { openStore } from "../../store/open_store.ts";
import { createRunLookup } from "../../store/run_lookup.ts";
import { findServedUrl } from "../../store/state/served_urls.ts";
import { createCommandDocs, defineValueFlag, SINGLE_RUN_POSITIONAL } from "../flags.ts";
import { printDiagnostic, writeStdout } from "../print.ts";
import { DEFAULT_PORT, parseHttpUrl, parseLifetime, STORE_FLAG } from "../registry_flags.ts";
import { getStateDirectory } from "../run_client.ts";

const DEFAULT_URL = `http://127.0.0.1:${DEFAULT_PORT}`;

/** Returns the URL of the registry that serves `store` on this machine, or else warns and returns `DEFAULT_URL`. */
function getServedUrl(store: string | undefined): string {
  try {
    const url = findServedUrl(getStateDirectory(), store);
    if (url) return url;
  } catch (error) {
    // With `--store` there may be no state directory.
    if (!(error instanceof RunwatchError)) throw error;
  }
  printDiagnostic(
    `No registry is running here, so the link assumes ${DEFAULT_URL}; run "runwatch serve" or pass --url.`,
  );
  return DEFAULT_URL;
}

export default buildCommand({
  docs: createCommandDocs(
    "Print a read-only link to one run, which works while serve is running",
    "share build",
    "share build --ttl 2h --url https://runs.example.com",
  ),
  parameters: {
    positional: SINGLE_RUN_POSITIONAL,
    flags: {
      ttl: defineValueFlag("DURATION", "The link's lifetime (default: 24h)", parseLifetime),
      url: defineValueFlag("BASE", "The registry's public base URL (default: that of the running serve)", parseHttpUrl),
      store: STORE_FLAG,
    },
  },
  async func(flags: { ttl?: number; url?: URL; store?: string }, reference: string): Promise<void> {
    await using store = await openStore(flags.store, getStateDirectory);
    const { id, org } = await resolveRun(createRunLookup(store), reference);
    const expiresAt = Date.now() + (flags.ttl ?? DEFAULT_TOKEN_TTL_MS);
    const secret = await createToken(store, { org, access: "read", session: id, expiresAt });
    writeStdout(`${createSignInLink(flags.url?.href ?? getServedUrl(flags.store), secret, id)}\n`);
  },
});
