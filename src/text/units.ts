const UNIT_MILLISECONDS: [RegExp, number][] = [
  [/^(ms|msecs?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000],
];

const NUMBER = String.raw`(\d+(?:\.\d+)?|\.\d+)`;

/**
 * Parses a duration such as `90s`, `1m30s` or `2 days` as milliseconds. A bare number is seconds.
 *
 * @throws {SyntaxError} If `text` has any other form.
 */
export function parseDuration(text: string): number {
  const normalized = text.trim().toLowerCase();
  let total = 0;
  const rest = (/^[\d.]+$/.test(normalized) ? `${normalized}s` : normalized).replace(
    new RegExp(String.raw`${NUMBER}\s*([a-z]+)\s*`, "gy"),
    (_, amount: string, unit: string) => {
      total += Number(amount) * (UNIT_MILLISECONDS.find(([names]) => names.test(unit))?.[1] ?? NaN);
      return "";
    },
  );
  // Less than a millisecond must not become 0, which can mean "no limit".
  const ms = Math.max(Math.sign(total), Math.round(total));
  if (normalized === "" || rest !== "" || !Number.isSafeInteger(ms)) {
    throw new SyntaxError(`"${text}" is not a duration; write it like 500ms, 90s, 1m30s, 2h or 7d.`);
  }
  return ms;
}

/**
 * Parses a size such as `64k`, `1G` or `1.5 GiB` as bytes. Every unit is a power of 1,024, as in docker.
 *
 * @throws {SyntaxError} If `text` has any other form.
 */
export function parseSize(text: string): number {
  const [, amount, unit] = new RegExp(String.raw`^${NUMBER}\s*(?:([kmgt])i?)?b?$`).exec(text.trim().toLowerCase()) ??
    [];
  const bytes = Math.round(Number(amount) * 1024 ** (unit ? "kmgt".indexOf(unit) + 1 : 0));
  if (!Number.isSafeInteger(bytes)) {
    throw new SyntaxError(`"${text}" is not a size; write it like 4096, 64K, 500MB or 1GiB.`);
  }
  return bytes;
}

const FORMATTED_UNITS_MS = [86_400_000, 3_600_000, 60_000, 1000, Infinity];

/** Formats a duration in its two largest units, such as `1m30s`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.floor(ms))}ms`;
  const index = FORMATTED_UNITS_MS.findIndex((unitMs) => ms >= unitMs);
  const unitMs = FORMATTED_UNITS_MS[index], remainder = Math.floor(ms % unitMs / FORMATTED_UNITS_MS[index + 1]);
  return Math.floor(ms / unitMs) + "dhms"[index] + (remainder > 0 ? remainder + "dhms"[index + 1] : "");
}

/** A size that would round to 1024.0 of one unit takes the next. */
const ROUNDING_FACTOR = 1024 / 1023.95;

/** Formats a size such as `1.5 MiB`. */
export function formatSize(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes * ROUNDING_FACTOR)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
