import {
  createLocalJWKSet,
  createRemoteJWKSet,
  errors,
  type JWTPayload,
  jwtVerify,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
} from "jose";
import { getErrorMessage, RunwatchError } from "../../model/errors.ts";
import { HttpError } from "../http_error.ts";
import { isOrgName } from "./tokens.ts";

/** The claims of a verified JWT that the registry uses. */
export interface JwtClaims {
  user: string;
  /** The org of a request whose `X-Org-Id` header names none of `orgs`. */
  defaultOrg?: string;
  orgs: string[];
  expiresAt: number;
}

/** Verifies `jwt`. Rejects with HTTP 401 if it is invalid, and with 503 if the key set cannot be fetched. */
export type VerifyJwt = (jwt: string) => Promise<JwtClaims>;

/** The trusted identity provider. `jwks` is the URL or file path of its key set. */
export interface JwtOptions {
  jwks: string;
  issuer: string;
  audience: string;
}

/** The difference between the identity provider's clock and this one that `nbf` and `exp` tolerate. */
const CLOCK_TOLERANCE_SECONDS = 30;

/** Key lookup errors that the JWT's header causes. Any other lookup error is a failure of the identity provider. */
const INVALID_TOKEN_ERRORS = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];

/**
 * Creates the verifier for an identity provider's JWTs. The `owner` claim is the default org. The `orgs` claim lists
 * the other orgs, as strings or as objects with an `org` property.
 *
 * @throws {RunwatchError} `usage`, if `jwks` is neither a URL nor the path of a JWKS file.
 */
export function createJwtVerifier({ jwks, issuer, audience }: JwtOptions): VerifyJwt {
  const getKey = loadKeySet(jwks);
  const options = { issuer, audience, requiredClaims: ["exp"], clockTolerance: CLOCK_TOLERANCE_SECONDS };
  return async (jwt) => {
    const payload = await verifyWithKeySet(jwt, getKey, options).catch((error) => {
      if (error instanceof HttpError) throw error;
      throw new HttpError(401, `the token is not valid: ${getErrorMessage(error)}`);
    });
    const [ownerOrg] = filterOrgNames([payload.owner]);
    const orgs = filterOrgNames(
      [payload.orgs].flat().map((entry) => (entry as { org?: unknown } | null)?.org ?? entry),
    );
    return {
      user: String(payload.sub ?? "").slice(0, 100),
      defaultOrg: ownerOrg ?? orgs[0],
      orgs,
      // A JWT that only the tolerance admits would otherwise open feeds that end immediately.
      expiresAt: (payload.exp! + (payload.exp! * 1000 > Date.now() ? 0 : CLOCK_TOLERANCE_SECONDS)) * 1000,
    };
  };
}

/** Verifies `jwt` and returns its payload. If its header selects several keys, as without a `kid`, it tries each. */
async function verifyWithKeySet(jwt: string, getKey: JWTVerifyGetKey, options: JWTVerifyOptions): Promise<JWTPayload> {
  try {
    return (await jwtVerify(jwt, getKey, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    for await (const key of error) {
      try {
        return (await jwtVerify(jwt, key, options)).payload;
      } catch (keyError) {
        if (!(keyError instanceof errors.JWSSignatureVerificationFailed)) throw keyError;
      }
    }
    throw new errors.JWSSignatureVerificationFailed();
  }
}

function filterOrgNames(claims: unknown[]): string[] {
  return claims.filter((claim) => typeof claim === "string").map((name) => name.trim()).filter(isOrgName);
}

function loadKeySet(jwks: string): JWTVerifyGetKey {
  try {
    if (!/^https?:\/\//i.test(jwks)) return createLocalJWKSet(JSON.parse(Deno.readTextFileSync(jwks)));
    const getRemoteKey = createRemoteJWKSet(new URL(jwks));
    return (header, token) =>
      getRemoteKey(header, token).catch((error) => {
        if (INVALID_TOKEN_ERRORS.some((errorClass) => error instanceof errorClass)) throw error;
        throw new HttpError(503, "the identity provider's keys cannot be fetched");
      });
  } catch (cause) {
    const message = `Cannot read keys from ${jwks}: ${getErrorMessage(cause)}. --jwks must be a JWKS URL or file path.`;
    throw new RunwatchError("usage", message);
  }
}
