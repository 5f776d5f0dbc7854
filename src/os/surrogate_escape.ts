/**
 * Preserves arguments and environment variables that are not UTF-8, such as a Latin-1 file name, which Deno would
 * corrupt or drop. Each non-ASCII byte is represented as a lone surrogate, which JSON preserves, until it is encoded
 * for a system call.
 *
 * @module
 */
import { concatBytes, toBytes, toText } from "../text/bytes.ts";

const SURROGATE_BASE = 0xdc00;

/** Returns the entries of `/proc/self/<list>`: surrogate-escaped if they are not UTF-8, and otherwise undefined. */
function readNonUtf8Entries(list: "cmdline" | "environ"): (string | undefined)[] {
  if (Deno.build.os !== "linux") return [];
  const bytes = Deno.readFileSync(`/proc/self/${list}`);
  const lossy = toText(bytes);
  if (!lossy.includes("\ufffd")) return [];
  const escaped = Array.from(bytes, (byte) => String.fromCharCode(byte < 128 ? byte : SURROGATE_BASE + byte)).join("");
  const lossyEntries = lossy.split("\0");
  return escaped.split("\0").slice(0, -1).map((entry, index) =>
    hasSameBytes(entry, lossyEntries[index]) ? undefined : entry
  );
}

function hasSameBytes(escapedText: string, lossyText: string): boolean {
  return encodeSurrogateEscapes(escapedText).join() === toBytes(lossyText).join();
}

/** Returns this process's arguments, surrogate-escaped. */
export function getProcessArguments(): string[] {
  const escaped = Deno.args.some((arg) => arg.includes("\ufffd")) ? readNonUtf8Entries("cmdline") : [];
  return Deno.args.map((arg, index) => escaped.at(index - Deno.args.length) ?? arg);
}

/** Returns this process's environment, surrogate-escaped. */
export function getProcessEnvironment(): Record<string, string> {
  const escaped = readNonUtf8Entries("environ").flatMap((entry) => entry?.includes("=") ? [entry.split(/=(.*)/s)] : []);
  return { ...Deno.env.toObject(), ...Object.fromEntries(escaped) };
}

/** Encodes `text` as UTF-8, converting each surrogate escape to its original byte. */
export function encodeSurrogateEscapes(text: string): Uint8Array {
  if (text.isWellFormed()) return toBytes(text);
  const parts = text.split(/([\udc80-\udcff])/u);
  return concatBytes(
    parts.map((part, index) => index % 2 ? Uint8Array.of(part.charCodeAt(0) - SURROGATE_BASE) : toBytes(part)),
  );
}
