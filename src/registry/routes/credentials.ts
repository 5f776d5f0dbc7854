import {
  createSignInLink,
  createToken,
  DEFAULT_TOKEN_TTL_MS,
  formatOrg,
  MAX_SIGN_IN_SHARE_TTL_MS,
} from "../access/tokens.ts";
import { CREDENTIAL_REPLY_SCHEMA, IDENTITY_SCHEMA } from "../reply_schemas.ts";
import { CREDENTIAL_REQUEST_SCHEMA } from "../request_schemas.ts";
import { defineRoute, type Route } from "../route.ts";

function createCredentialRoute(pathSegment: string, access: "read" | "narrate", summary: string): Route {
  return defineRoute({
    method: "POST",
    path: `/agents/sessions/:id/${pathSegment}`,
    summary,
    body: CREDENTIAL_REQUEST_SCHEMA,
    reply: CREDENTIAL_REPLY_SCHEMA,
    status: 201,
    async handleRequest({ registry: { store, publicUrl }, request, principal, run, body }) {
      const parent = principal.tokenHash;
      // A token cannot extend its own access by creating another, except that the owner's sign-in can share a run.
      const isSignInShare = access === "read" && parent && (await store.getToken(parent))?.isSignIn;
      const maxExpiresAt = isSignInShare
        ? Date.now() + MAX_SIGN_IN_SHARE_TTL_MS
        : parent && principal.expiresAt || Infinity;
      const expiresAt = Math.min(Date.now() + (body.ttlMs ?? DEFAULT_TOKEN_TTL_MS), maxExpiresAt);
      const token = await createToken(store, { org: run.org, access, session: run.id, parent, expiresAt });
      const baseUrl = publicUrl ?? request.origin;
      const url = access === "read" ? createSignInLink(baseUrl, token, run.id) : undefined;
      return { token, expiresAt: new Date(expiresAt).toISOString(), url };
    },
  });
}

/** The routes that create and inspect credentials. */
export const CREDENTIAL_ROUTES: Route[] = [
  createCredentialRoute("share", "read", "Create an expiring read-only link to one run"),
  createCredentialRoute("token", "narrate", "Create an expiring append-only token for one run"),
  defineRoute({
    method: "GET",
    path: "/whoami",
    summary: "Get the org, access level and expiry of the request's credential",
    additionalAccess: ["read", "narrate"],
    reply: IDENTITY_SCHEMA,
    handleRequest: ({ registry, principal: { org, access, input, session, expiresAt } }) =>
      Promise.resolve({
        org: formatOrg(org),
        access,
        readOnly: access === "read",
        input: input && registry.inputRouter ? true : undefined,
        session,
        expiresAt: expiresAt === undefined ? undefined : new Date(expiresAt).toISOString(),
      }),
  }),
];
