import { toBytes } from "../bytes.ts";
import { findEmbeddedSecrets } from "./embedded_secrets.ts";
import { getMaskingScope, MIN_SECRET_BYTES } from "./secret_rules.ts";

/** Returns the texts in which `value` may appear in output: itself, its encodings and its substantial parts. */
export function getSecretForms(value: string): string[] {
  const text = value.trim() || value;
  const derivedForms = [text, ...getFields(text), decodePercentEscapes(text)]
    .flatMap((part) => [part, ...getLines(part), ...getEscapedForms(part), ...getBase64Forms(part)])
    .filter((form) => form.length >= MIN_SECRET_BYTES);
  return [...new Set([text, text.replaceAll("\n", "\r\n"), ...derivedForms])].filter((form) => form !== "");
}

function decodePercentEscapes(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Returns the secret fields of a JSON document or a connection string, and the credentials after an HTTP scheme. */
function getFields(text: string): string[] {
  const fields = findEmbeddedSecrets(text).filter(({ context }) => !context).map(({ value }) => value);
  for (const [, name, value] of text.matchAll(/"([\w-]+)"\s*:\s*"((?:[^"\\]|\\.)*)"/g)) {
    if (getMaskingScope(name, value) === "everywhere") fields.push(value);
  }
  return [...fields, text.replace(/^(?:Bearer|Basic|Token) +/i, "")];
}

/** Returns the lines of a multi-line `text`, whose line feeds may be escaped, without boilerplate such as PEM labels. */
function getLines(text: string): string[] {
  const lines = text.split(/[\r\n]|\\n/).map((line) => line.trim());
  return lines.filter((line) => !line.startsWith("-----") && (line.length >= 16 || !/^[a-z]+:$|[\s"]/i.test(line)));
}

/** Returns `text` as the common URL, JSON and XML encoders and shells print it. */
function getEscapedForms(text: string): string[] {
  if (/^[\w.-]*$/.test(text)) return [];
  const toHex = (character: string, digitCount: number): string =>
    character.charCodeAt(0).toString(16).padStart(digitCount, "0");
  const component = encodeURIComponent(text.toWellFormed());
  const strict = component.replace(/[!'()*]/g, (character) => `%${toHex(character, 2).toUpperCase()}`);
  const json = JSON.stringify(text).slice(1, -1);
  const escapeUnicode = (pattern: RegExp): string => json.replace(pattern, (character) => `\\u${toHex(character, 4)}`);
  const asciiJson = escapeUnicode(/[^ -~]/g);
  const xml = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return [
    xml,
    ...["'", "&apos;", "&#39;", "&#x27;"].map((entity) => xml.replaceAll('"', "&quot;").replaceAll("'", entity)),
    component,
    strict,
    strict.replaceAll("%2F", "/"),
    strict.replaceAll("%20", "+"),
    strict.replace(/%../g, (escape) => escape.toLowerCase()),
    encodeURI(text.toWellFormed()),
    new URLSearchParams([["", text]]).toString().slice(1),
    json,
    asciiJson,
    asciiJson.replaceAll("/", "\\/"),
    escapeUnicode(/[<>&]/g),
    text.replaceAll("'", `'\\''`),
    text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, "\\$&"),
    text.replace(/["$\\`]/g, "\\$&"),
  ];
}

/** Returns, for each alignment in base64 and base64url, the characters that depend on `text` alone. */
function getBase64Forms(text: string): string[] {
  const bytes = toBytes(text);
  return [0, 1, 2].flatMap((offset) => {
    const padded = new Uint8Array(offset + bytes.length);
    padded.set(bytes, offset);
    const form = padded.toBase64().slice(Math.ceil(offset * 4 / 3), Math.floor(padded.length * 4 / 3));
    return [form, form.replaceAll("+", "-").replaceAll("/", "_")];
  });
}
