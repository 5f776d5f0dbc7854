import { hostname as getMachineHostname } from "node:os";
import { LocalRunClient } from "../control/local/local_run_client.ts";
import { parseHostName } from "../registry/access/origin_guard.ts";
import { createSignInLink, createToken, DEFAULT_TOKEN_TTL_MS, getPageUrl } from "../registry/access/tokens.ts";
import { SocketMessageBus } from "../registry/input/socket_message_bus.ts";
import type { RegistryServerOptions } from "../registry/registry_context.ts";
import type { ListenAddress } from "../registry/http_server.ts";
import { startRegistry } from "../registry/server.ts";
import { getErrorMessage, RunwatchError } from "../model/errors.ts";
import { OWNER_ORG } from "../model/run.ts";
import { sleep } from "../os/timers.ts";
import { SqliteStore } from "../store/sqlite/sqlite_store.ts";
import type { MessageBus } from "../store/message_bus.ts";
import type { NatsStore } from "../store/nats/nats_store.ts";
import type { Store } from "../store/store.ts";
import { openStore } from "../store/open_store.ts";
import { DEFAULT_MAX_LOG_BYTES } from "../store/state/log_file_writer.ts";
import { recordServedUrl, type ServedUrl } from "../store/state/served_urls.ts";
import { printDiagnostic, writeStderr, writeStdout } from "./print.ts";
import { DEFAULT_PORT, parseHttpUrl } from "./registry_flags.ts";
import { createProcessContext, getStateDirectory } from "./run_client.ts";

/** The parsed flags of `serve`. */
export interface ServeFlags {
  host?: string;
  port?: number;
  store?: string;
  url?: URL;
  allowInput: boolean;
  allowHost?: string[];
  cors?: string[];
  cert?: string;
  key?: string;
  jwks?: string;
  issuer?: string;
  audience?: string;
  idleLimit?: number;
  maxLife?: number;
  maxLog?: number;
  maxOrgStorage?: number;
}

/** The default of `--max-org-storage`. */
const DEFAULT_MAX_ORG_BYTES = 10 * 2 ** 30;

/** Interval between attempts to adopt docker and ssh runs whose supervisor has died. */
const ADOPTION_INTERVAL_MS = 10_000;

/** Runs a registry until SIGTERM or SIGINT, and drains it. */
export async function serveRegistry(flags: ServeFlags): Promise<void> {
  const address = parseListenAddress(flags);
  const options = await parseServeOptions(flags, address);
  const shutdownRequested = Promise.withResolvers<void>();
  for (const signal of ["SIGTERM", "SIGINT"] as const) {
    Deno.addSignalListener(signal, () => shutdownRequested.resolve());
  }
  {
    await using store = await openStore(flags.store, getStateDirectory, options.maxRunBytes);
    using client = store instanceof SqliteStore
      ? new LocalRunClient(createProcessContext({ printsWarnings: false }), store.runs)
      : undefined;
    const localRuns = client && createLocalRunActions(client);
    const inputBus = flags.allowInput ? getMessageBus(store) : undefined;
    await using registry = await startRegistry({ ...options, store, localRuns, inputBus }, address);
    using _adoption = client && startOrphanAdoption(client);
    using _servedUrl = tryRecordServedUrl({
      url: options.publicUrl ?? registry.url,
      isPublic: options.publicUrl !== undefined,
      store: flags.store,
    });
    writeStdout(`${registry.url}\n`);
    if (!address.tls && !/^(127\.|::1$|localhost$)/.test(address.hostname)) {
      printDiagnostic(
        "Tokens and output cross the network unencrypted; pass --cert and --key, or put a TLS proxy in front.",
      );
    }
    if (Deno.stdout.isTerminal()) {
      const secret = await createToken(store, {
        org: OWNER_ORG,
        access: "write",
        isSignIn: true,
        expiresAt: Date.now() + DEFAULT_TOKEN_TTL_MS,
      }).catch(logError); // On a full disk the registry must still serve reads and deletions.
      if (secret) writeStdout(`Watch in a browser: ${createSignInLink(options.publicUrl ?? registry.url, secret)}\n`);
    }
    await shutdownRequested.promise;
  }
  // A stalled reader may still hold a connection, which would keep the process alive.
  Deno.exit(0);
}

/** Records the URL for `share`. A registry also runs on a full disk, and with `--store` without a state directory. */
function tryRecordServedUrl(servedUrl: ServedUrl): Disposable | undefined {
  try {
    return recordServedUrl(getStateDirectory(), servedUrl);
  } catch {
    return undefined;
  }
}

function parseListenAddress({ host = "127.0.0.1", port = DEFAULT_PORT, cert, key }: ServeFlags): ListenAddress {
  const hostname = host.trim().replace(/^\[(.*)\]$/, "$1");
  if (hostname === "") throw new RunwatchError("usage", "--host is empty; pass an address such as 127.0.0.1.");
  if (cert === undefined && key === undefined) return { hostname, port };
  if (!cert || !key) throw new RunwatchError("usage", "--cert and --key must be used together; pass both.");
  try {
    return { hostname, port, tls: { cert: Deno.readTextFileSync(cert), key: Deno.readTextFileSync(key) } };
  } catch (cause) {
    throw new RunwatchError(
      "usage",
      `Cannot read the certificate or its key (${getErrorMessage(cause)}); check the paths.`,
    );
  }
}

async function parseServeOptions(
  flags: ServeFlags,
  { hostname }: ListenAddress,
): Promise<Omit<RegistryServerOptions, "store">> {
  const { jwks, issuer, audience, idleLimit = 3_600_000, maxLife = 24 * 3_600_000 } = flags;
  if ((jwks ?? issuer ?? audience) !== undefined && !(jwks && issuer && audience)) {
    throw new RunwatchError("usage", "--jwks, --issuer and --audience must be used together; pass all three.");
  }
  const splitCommas = (values: string[] = []): string[] => values.flatMap((value) => value.trim().split(/\s*,\s*/));
  return {
    verifyJwt: jwks
      ? (await import("../registry/access/jwt.ts")).createJwtVerifier({ jwks, issuer: issuer!, audience: audience! })
      : undefined,
    idleLimits: { idleMs: idleLimit, lifeMs: maxLife },
    maxRunBytes: flags.maxLog ?? DEFAULT_MAX_LOG_BYTES,
    maxOrgBytes: flags.maxOrgStorage ?? DEFAULT_MAX_ORG_BYTES,
    publicUrl: flags.url && getPageUrl(flags.url.href),
    allowedHosts: [hostname, getMachineHostname(), ...splitCommas(flags.allowHost)].map(parseHostName).filter(Boolean),
    allowedOrigins: splitCommas(flags.cors).map((origin) => parseHttpUrl(origin).origin),
    logError,
  };
}

/** Prints an expected `error` as one line, and any other with its stack trace. */
function logError(error: unknown): void {
  if (error instanceof RunwatchError || !(error instanceof Error)) printDiagnostic(error);
  else writeStderr(`runwatch: ${error.stack}\n`);
}

function getMessageBus(store: Store): MessageBus {
  return store instanceof SqliteStore ? new SocketMessageBus(store.runs) : (store as NatsStore).messageBus;
}

/** Returns the registry's operations on the runs that a supervisor on this machine owns. */
function createLocalRunActions(client: LocalRunClient): RegistryServerOptions["localRuns"] {
  return {
    stopRun: (run, timeoutMs) => client.createController(run).stopRun({ timeoutMs }),
    sendInput: (run, input) => client.createController(run).sendInput(input),
    removeRun: (run) => client.createController(run).removeRun(),
    replayScreen: async (run) =>
      (await import("../supervisor/recording/read_screen.ts")).replayScreen(
        client.createController(run).runDirectory,
        run,
      ),
  };
}

/** Adopts orphaned runs now and then every `ADOPTION_INTERVAL_MS`, until the result is disposed of. */
function startOrphanAdoption(client: LocalRunClient): Disposable {
  const shutdown = new AbortController(), { signal } = shutdown;
  (async () => {
    while (!signal.aborted) {
      await client.adoptOrphans({ signal }).catch((error) => signal.aborted || logError(error));
      await sleep(ADOPTION_INTERVAL_MS, signal);
    }
  })();
  return { [Symbol.dispose]: () => shutdown.abort() };
}
