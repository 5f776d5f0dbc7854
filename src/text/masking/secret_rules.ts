/**
 * Decides from a name and a value whether the value is a secret. The rules apply to variables, options, headers, query
 * parameters and JSON keys alike.
 *
 * @module
 */
import { toBytes } from "../bytes.ts";

/** A shorter value would mask ordinary output, so it is masked only next to its name. */
export const MIN_SECRET_BYTES = 8;

const PASSWORD_WORD =
  /(?:password|passwd|passphrase|passcode)s?$|^(?:ssh|db|pg|key|store|smtp|admin)?pass$|^(?:pwd|pw)$/;
const CREDENTIAL_WORD =
  /(?:token|secret|credential)s?$|^(?:pat|creds|authorization|jwt|bearer)$|(?:api|access|secret|private|master|auth)key$/;

/** Words that also name things that are not secret, such as `SORT_KEY` and `AUTH=required`. */
const AMBIGUOUS_WORD = /^(?:keys?|auth|cookie|salt|webhook)$/;

/** A word that makes an adjacent `key` a credential. */
const CREDENTIAL_QUALIFIER =
  /^(?:api|access|private|master|signing|encryption|license|app|account|auth|client|deploy|ssh|service|session)$/;

/** A word that makes an adjacent `key` an identifier. */
const IDENTIFIER_QUALIFIER =
  /^(?:cache|sort|partition|primary|foreign|public|pub|publishable|idempotency|routing|object|s3|hash|range|project|row|group|order|index|lookup|restore|gpg|host)$/;

/** A word after the secret word that makes the value a property of the secret, as in `TOKEN_URL`. */
const PROPERTY_WORD =
  /^(?:file|filename|path|dir|directory|url|uri|endpoint|host|port|sock|id|ids|name|names|arn|ref|type|kind|mode|method|provider|backend|helper|command|cmd|store|header|prefix|length|size|count|limit|ttl|timeout|expiry|expires|expiration|lifetime|algorithms?|types|alg|issuer|audience|scope|scopes|region|version|format|enabled|required|policy|user|username|email|domain|stdin|env|var|rate|through)$/;

const SWITCH_VALUE =
  /^(?:true|false|yes|no|on|off|none|null|undefined|enabled|disabled|required|optional|default|auto|[01-])$/i;
const PATH_VALUE =
  /^(?:(?:~|\.\.?)?(?:\/[\w.@+ -]+)+\/?|[\w./-]+\.(?:pem|key|json|p12|pfx|jks|crt|txt|ya?ml|env|gpg|asc))$/;

/** Lowercase or uppercase words with separators, such as `node_modules` and `linux-x64-v2`. */
const IDENTIFIER_VALUE =
  /^(?:[a-z]{1,15}\d{0,2}|[A-Z]{1,15}|[a-z]+(?:[A-Z][a-z]{2,})+)(?:[-_.:/, ](?:[a-z]{1,15}|[A-Z]{1,15}|[vx]\d{1,2}))*$/;

/** Splits `name` into lowercase words, at punctuation, digits and camelCase boundaries. */
function splitWords(name: string): string[] {
  return name.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase().match(/s3|[a-z]+/g) ?? [];
}

function classifyName(words: string[]): "password" | "credential" | "ambiguous" | undefined {
  if (words.length === 1 && words[0] === "pwd") return undefined;
  const isWebhook = words.includes("webhook");
  const candidateWords = words.slice(1 + words.findLastIndex((word) => PROPERTY_WORD.test(word) && !isWebhook));
  if (candidateWords.some((word) => PASSWORD_WORD.test(word))) return "password";
  if (candidateWords.some((word) => CREDENTIAL_WORD.test(word))) return "credential";
  const index = words.findLastIndex((word) => AMBIGUOUS_WORD.test(word));
  if (index < words.length - candidateWords.length) return undefined;
  const qualifier = words[index].startsWith("key") ? words[index - 1] ?? "" : "";
  if (IDENTIFIER_QUALIFIER.test(qualifier)) return undefined;
  return CREDENTIAL_QUALIFIER.test(qualifier) ? "credential" : "ambiguous";
}

/** A base64 key may start with a slash too. Unlike a path, it has a long segment of mixed case with digits. */
function isFilePath(value: string): boolean {
  if (!PATH_VALUE.test(value)) return false;
  if (/[._ -]/.test(value) || /^\/(?:etc|run|var|home|root|tmp|usr|opt|mnt|srv|dev|Users)\//.test(value)) return true;
  return value.split("/").every((segment) => /^[A-Z]?[a-z]*\d*$/.test(segment)) && value.lastIndexOf("/") > 0;
}

/** Returns whether `value` is unlikely to occur in ordinary output. A value that is one of `commonWords` is likely to. */
export function isDistinctiveValue(value: string, commonWords: string[] = []): boolean {
  if (commonWords.includes(value.toLowerCase())) return false;
  return toBytes(value).length >= MIN_SECRET_BYTES ||
    (value.length >= 6 && /\d/.test(value) && /[a-z]{3}/i.test(value));
}

/**
 * Returns where the `value` of `name` must be masked: `everywhere`, only `in-context` (after its name) because it is
 * short, or nowhere.
 */
export function getMaskingScope(name: string, value: string): "everywhere" | "in-context" | undefined {
  const words = splitWords(name), kind = classifyName(words);
  value = value.trim();
  if (!kind || value === "" || SWITCH_VALUE.test(value) || isFilePath(value)) return undefined;
  if (words.includes(value.toLowerCase()) || value.toLowerCase() === name.toLowerCase()) return undefined;
  if (kind === "ambiguous") {
    const isOrdinary = IDENTIFIER_VALUE.test(value) || (words.includes("webhook") && !/\/[\w-]{20}/.test(value));
    return !isOrdinary && toBytes(value).length >= MIN_SECRET_BYTES ? "everywhere" : undefined;
  }
  // A count, such as `MAX_TOKENS=4096` or `PASS=2`.
  if (/^\d+$/.test(value) && (words.includes("tokens") || value.length < (kind === "password" ? 4 : 8))) {
    return undefined;
  }
  return isDistinctiveValue(value) ? "everywhere" : "in-context";
}
