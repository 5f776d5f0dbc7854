import { buildCommand, buildRouteMap } from "@stricli/core";
import { resolveRun } from "../../control/resolve_run.ts";
import {
  computeSha256,
  createToken,
  formatOrg,
  hasExpired,
  isObsolete,
  isOrgName,
  TOKEN_PREFIX,
} from "../../registry/access/tokens.ts";
import { RunwatchError } from "../../model/errors.ts";
import { OWNER_ORG } from "../../model/run.ts";
import { openStore } from "../../store/open_store.ts";
import { createRunLookup } from "../../store/run_lookup.ts";
import { createCommandDocs, defineBooleanFlag, defineValueFlag } from "../flags.ts";
import { formatJson } from "../format/output_format.ts";
import { formatTable } from "../format/table.ts";
import { writeStdout } from "../print.ts";
import { parseLifetime, STORE_FLAG } from "../registry_flags.ts";
import { getStateDirectory } from "../run_client.ts";

/** A token's id is a prefix of its hash, which does not reveal the secret. */
const ID_LENGTH = 12;

function parseOrg(text: string): string {
  if (isOrgName(text.trim())) return text.trim();
  throw new RunwatchError("usage", `"${text}" is not a valid org; use a name of 1 to 128 bytes.`);
}

function truncateToMinute(isoTime: string): string {
  return isoTime.replace(/:[^:]*$/, "Z");
}

const createCommand = buildCommand({
  docs: createCommandDocs(
    "Create a token and print it; it cannot be retrieved later",
    "token create",
    "token create --org acme --read-only",
    "token create --session 3f2a --ttl 2h",
  ),
  parameters: {
    flags: {
      org: defineValueFlag(
        "ORG",
        "Restrict the token to this org, which excludes runs started on this machine",
        parseOrg,
      ),
      readOnly: defineBooleanFlag("Allow only reading"),
      input: defineBooleanFlag("Also allow typing into runs, on a registry with --allow-input"),
      session: defineValueFlag("ID", "Allow only appending to this run, or with --read-only only reading it", String),
      ttl: defineValueFlag("DURATION", "Expire after this duration (default: never)", parseLifetime),
      store: STORE_FLAG,
    },
  },
  async func(
    flags: { org?: string; readOnly: boolean; input: boolean; session?: string; ttl?: number; store?: string },
  ): Promise<void> {
    if (flags.input && (flags.readOnly || flags.session !== undefined)) {
      throw new RunwatchError("usage", "Cannot combine --input with --read-only or --session; omit one of them.");
    }
    await using store = await openStore(flags.store, getStateDirectory);
    const run = flags.session === undefined
      ? undefined
      : await resolveRun(createRunLookup(store), flags.session, { org: flags.org });
    if (run && flags.org !== undefined && flags.org !== run.org) {
      throw new RunwatchError(
        "refused",
        `Cannot create the token: run ${run.id} is not in the org "${flags.org}"; omit --org.`,
      );
    }
    const secret = await createToken(store, {
      org: run?.org ?? flags.org ?? OWNER_ORG,
      access: flags.readOnly ? "read" : run ? "narrate" : "write",
      input: flags.input || undefined,
      session: run?.id,
      expiresAt: flags.ttl && Date.now() + flags.ttl,
    });
    writeStdout(`${secret}\n`);
  },
});

const listCommand = buildCommand({
  docs: createCommandDocs("List the valid tokens and share links", "token list", "token list --json"),
  parameters: { flags: { json: defineBooleanFlag("Print JSON"), store: STORE_FLAG } },
  async func(flags: { json: boolean; store?: string }): Promise<void> {
    await using store = await openStore(flags.store, getStateDirectory);
    const storedTokens = (await store.listTokens()).filter((token) => !isObsolete(token));
    const hashes = new Set(storedTokens.map(({ hash }) => hash));
    const tokens = storedTokens.filter((token) => !hasExpired(token) && (!token.parent || hashes.has(token.parent)))
      .sort((a, b) => b.createdAt - a.createdAt)
      .map(({ hash, org, access, input, session, createdAt, expiresAt }) => ({
        id: hash.slice(0, ID_LENGTH),
        org: org === OWNER_ORG ? null : org,
        access,
        input: input ?? false,
        session: session ?? null,
        createdAt: new Date(createdAt).toISOString(),
        expiresAt: expiresAt ? new Date(expiresAt).toISOString() : null,
      }));
    if (flags.json) return writeStdout(`${formatJson({ tokens })}\n`);
    if (tokens.length === 0) return writeStdout('No tokens; create one with "runwatch token create".\n');
    const rows = tokens.map(({ id, org, access, input, session, createdAt, expiresAt }) => ({
      ID: id,
      ORG: org ?? `(${formatOrg(OWNER_ORG)})`,
      ACCESS: input ? `${access}+input` : access,
      RUN: session?.slice(0, 8) ?? "all",
      CREATED: truncateToMinute(createdAt),
      EXPIRES: expiresAt ? truncateToMinute(expiresAt) : "never",
    }));
    writeStdout(formatTable(rows, { truncatableColumns: ["ORG"], optionalColumns: ["CREATED"] }));
  },
});

const revokeCommand = buildCommand({
  docs: createCommandDocs(
    "Revoke a token, with its open feeds and the links that it created",
    "token revoke 9c1e44b07a2d",
  ),
  parameters: {
    positional: {
      kind: "tuple",
      parameters: [{ placeholder: "TOKEN", brief: 'Its id from "token list", the token, or a link', parse: String }],
    },
    flags: { store: STORE_FLAG },
  },
  async func(flags: { store?: string }, reference: string): Promise<void> {
    await using store = await openStore(flags.store, getStateDirectory);
    const secret = new RegExp(`${TOKEN_PREFIX}[\\w-]+`).exec(reference)?.[0];
    const hashPrefix = secret ? computeSha256(secret) : reference.trim().toLowerCase();
    const matches = hashPrefix.length < 4
      ? []
      : (await store.listTokens()).filter(({ hash }) => hash.startsWith(hashPrefix));
    // The argument may be a secret, so the error messages omit it.
    if (matches.length === 0) throw new RunwatchError("not-found", 'No token matches; see "runwatch token list".');
    if (matches.length > 1) throw new RunwatchError("refused", "Several tokens match; use a longer id prefix.");
    await store.deleteToken(matches[0].hash);
  },
});

export default buildRouteMap({
  docs: createCommandDocs(
    "Manage the tokens of the registry",
    "token create --org acme",
    "token list",
    "token revoke 9c1e44b0",
  ),
  routes: { create: createCommand, list: listCommand, revoke: revokeCommand },
  aliases: { ls: "list" },
});
