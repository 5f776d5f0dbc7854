import { buildCommand } from "@stricli/core";
import { RunwatchError } from "../../model/errors.ts";
import { parseSize } from "../../text/units.ts";
import { createCommandDocs, defineBooleanFlag, defineRepeatedFlag, defineValueFlag, parseCount } from "../flags.ts";
import { DEFAULT_PORT, parseHttpUrl, parseLifetime, STORE_FLAG } from "../registry_flags.ts";
import type { ServeFlags } from "../serve_registry.ts";

function parsePort(text: string): number {
  const port = parseCount(text);
  if (port <= 65_535) return port;
  throw new RunwatchError("usage", `${port} is not a port; use one up to 65535, or 0 for an ephemeral port.`);
}

function parseStorageLimit(text: string): number {
  const byteCount = parseSize(text);
  if (byteCount >= 2 ** 20) return byteCount;
  throw new RunwatchError("usage", `"${text}" is too small for a storage limit; use 1MiB or more.`);
}

export default buildCommand({
  docs: createCommandDocs(
    "Serve the registry and the web page",
    "serve",
    "serve --host 0.0.0.0 --url https://runs.example.com:7433 --cert cert.pem --key key.pem",
    "serve --store nats://a,nats://b,nats://c",
  ),
  parameters: {
    flags: {
      host: defineValueFlag("ADDRESS", "Listen on this address (default: 127.0.0.1)", String),
      port: defineValueFlag(
        "PORT",
        `Listen on this port, or with 0 on an ephemeral port (default: ${DEFAULT_PORT})`,
        parsePort,
      ),
      store: STORE_FLAG,
      url: defineValueFlag("URL", "The registry's public URL, used in links", parseHttpUrl),
      allowInput: defineBooleanFlag("Let tokens created with --input type into runs"),
      allowHost: defineRepeatedFlag("NAME", "Also accept this Host header"),
      cors: defineRepeatedFlag("ORIGIN", "Allow cross-origin requests from this origin"),
      cert: defineValueFlag("FILE", "Serve HTTPS with this PEM certificate chain", String),
      key: defineValueFlag("FILE", "The certificate's PEM private key", String),
      jwks: defineValueFlag("URL", "Accept JWTs signed by the keys at this URL or in this file", String),
      issuer: defineValueFlag("ISSUER", "The required iss claim of a JWT", String),
      audience: defineValueFlag("AUDIENCE", "The required aud claim of a JWT", String),
      idleLimit: defineValueFlag("DURATION", "The idle timeout of a run with no lease (default: 1h)", parseLifetime),
      maxLife: defineValueFlag("DURATION", "The maximum duration of a run with no lease (default: 24h)", parseLifetime),
      maxLog: defineValueFlag(
        "SIZE",
        "The storage limit of a run that a client sends (default: 1GiB)",
        parseStorageLimit,
      ),
      maxOrgStorage: defineValueFlag("SIZE", "The storage limit of each org (default: 10GiB)", parseStorageLimit),
    },
  },
  func: async (flags: ServeFlags): Promise<void> => (await import("../serve_registry.ts")).serveRegistry(flags),
});
