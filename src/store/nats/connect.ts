import { isIP } from "node:net";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import {
  connect,
  credsAuthenticator,
  type NatsConnection,
  nkeyAuthenticator,
  type NodeConnectionOptions,
} from "@nats-io/transport-node";
import { toBytes } from "../../text/bytes.ts";
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";

type Credentials = Pick<NodeConnectionOptions, "user" | "pass" | "token">;

/** Returns the environment variable `name`. An empty value counts as unset. */
function getEnvValue(name: string): string | undefined {
  return Deno.env.get(name) || undefined;
}

/** Reads the file whose path is in the variable `name`. The error omits the value, which may be a misplaced secret. */
function readFileFromEnv(name: string): string | undefined {
  const path = getEnvValue(name);
  try {
    return path && Deno.readTextFileSync(path).replaceAll("\r\n", "\n");
  } catch (error) {
    throw new RunwatchError("usage", `${name} must name a readable file (${(error as Error).name}).`);
  }
}

/** As in the `nats` CLI, a `user` without a `pass` is a token. */
function toCredentials(user: string | undefined, pass: string | undefined): Credentials | undefined {
  return !user ? undefined : pass ? { user, pass } : { token: user };
}

function parseServerUrl(text: string): { host: string; requiresTls: boolean; credentials?: Credentials } {
  try {
    const url = new URL(text.includes("://") ? text : `nats://${text}`);
    const hasOnlyAuthority = url.hostname && url.pathname.length <= 1 && !url.search && !url.hash;
    if (hasOnlyAuthority && ["nats:", "tls:"].includes(url.protocol)) {
      const [user, pass] = [url.username, url.password].map(decodeURIComponent);
      return { host: url.host, requiresTls: url.protocol === "tls:", credentials: toCredentials(user, pass) };
    }
  } catch {
    // The URL parser's error message would contain the password.
  }
  throw new RunwatchError(
    "usage",
    "Cannot parse --store: expected comma-separated URLs such as nats://host:4222 or tls://user:password@host; " +
      "percent-encode any punctuation in a password.",
  );
}

/**
 * Returns a TLS `checkServerIdentity` callback. The NATS client passes `localhost` as the name of a server that it
 * connects to by IP address, so for that name the certificate must match one of the addresses in `hosts`.
 */
function createIdentityCheck(hosts: string[]): (hostname: string, certificate: PeerCertificate) => Error | undefined {
  const addresses = hosts.map((host) => host.replace(/:\d+$|[[\]]/g, ""))
    .filter((host) => isIP(host) || host === "localhost");
  return (hostname, certificate) => {
    const candidates = hostname === "localhost" && addresses.length > 0 ? addresses : [hostname];
    const errors = candidates.map((candidate) => checkServerIdentity(candidate, certificate));
    return errors.includes(undefined) ? undefined : errors[0];
  };
}

/**
 * Connects to one of the comma-separated `serverUrls`, and reconnects indefinitely. Credentials come from the URLs, or
 * else from the `nats` CLI's environment variables. No error message contains them.
 */
export async function connectToNats(serverUrls: string): Promise<NatsConnection> {
  const servers = serverUrls.trim().replace(/,$/, "").split(",").map((text) => parseServerUrl(text.trim()));
  const hosts = servers.map((server) => server.host);
  const urlCredentials = servers.flatMap((server) => server.credentials ?? []);
  if (new Set(urlCredentials.map((credentials) => JSON.stringify(credentials))).size > 1) {
    throw new RunwatchError("usage", "The URLs of --store have different credentials; give one set for the cluster.");
  }
  const [creds, seed, ca, cert, key] = ["NATS_CREDS", "NATS_NKEY", "NATS_CA", "NATS_CERT", "NATS_KEY"]
    .map(readFileFromEnv);
  if (!cert !== !key) throw new RunwatchError("usage", "Only one of NATS_CERT and NATS_KEY is set; set both.");
  const tls = { ca, cert, key, checkServerIdentity: createIdentityCheck(hosts) };
  // The client's socket has no error listener just after the handshake, when a server can reject our certificate.
  let tlsAlert: Error | undefined;
  addEventListener("error", (event) => {
    if (!event.error?.stack?.includes("/tls_wrap.")) return;
    event.preventDefault();
    tlsAlert = event.error;
  });
  try {
    return await connect({
      servers: hosts,
      ...urlCredentials[0] ?? toCredentials(getEnvValue("NATS_USER"), getEnvValue("NATS_PASSWORD")) ??
        { token: getEnvValue("NATS_TOKEN") },
      ...creds && { authenticator: credsAuthenticator(toBytes(`${creds}\n`)) },
      ...seed && { authenticator: nkeyAuthenticator(toBytes(/^SU\w+/m.exec(seed)?.[0] ?? seed)) },
      ...(ca || cert || servers.some((server) => server.requiresTls)) && { tls },
      name: "runwatch",
      noEcho: true,
      // Otherwise the client captures two more stack traces per request.
      noAsyncTraces: true,
      timeout: 5000,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 250,
      ignoreAuthErrorAbort: true,
      // A host that loses power or network does not close its socket, so only missed pings trigger a failover.
      pingInterval: 2000,
    });
  } catch (error) {
    // The text before an unencoded comma in a password is parsed as a host, so `hosts` may contain part of a secret.
    const hasCredentials = serverUrls.includes("@");
    const location = hasCredentials ? "" : ` at ${hosts.join(", ")}`;
    const cause = (hasCredentials && (error as { code?: string })?.code) || getErrorMessage(tlsAlert ?? error);
    throw new RunwatchError(
      "unavailable",
      `Cannot connect to NATS${location} (${cause}); check --store, the credentials and the certificates.`,
    );
  }
}
