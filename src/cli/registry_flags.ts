import { RunwatchError } from "../model/errors.ts";
import { parseDuration } from "../text/units.ts";
import { defineValueFlag } from "./flags.ts";

/** The default of `serve --port`. */
export const DEFAULT_PORT = 7433;

/** The flag that selects a NATS store. */
export const STORE_FLAG = defineValueFlag(
  "SERVERS",
  "Use this NATS cluster, like nats://a,nats://b, instead of the state directory",
  String,
);

/** Parses a duration from 1 ms to 3,650 days, and returns milliseconds. */
export function parseLifetime(text: string): number {
  const durationMs = parseDuration(text);
  if (durationMs > 0 && durationMs <= parseDuration("3650d")) return durationMs;
  throw new RunwatchError("usage", `"${text}" is out of range; use a duration from 1ms to 3650d.`);
}

/** Parses an http or https URL that has no user name, query or fragment. */
export function parseHttpUrl(text: string): URL {
  const url = URL.parse(text.trim());
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.search && !url.hash) return url;
  throw new RunwatchError("usage", `"${text}" is not a plain http(s) URL; use one like https://runs.example.com.`);
}
