import { ESC, LINE_FEED, toBytes } from "../bytes.ts";
import { CandidateFilter, SPAN_BYTES } from "./candidate_filter.ts";
import { BACKSPACE, CARRIAGE_RETURN, isControlByte, SPACE } from "./escape_bounds.ts";
import { type Literal, MIN_WRAPPABLE_BYTES } from "./match_literal.ts";
import { PEM_PREFIX } from "./match_private_key.ts";
import { getSecretForms } from "./secret_forms.ts";
import { formatSecretKey, parseSecretKey, type Secrets } from "./secrets.ts";
import { TOKEN_FORMATS, type TokenFormat } from "./token_formats.ts";

/** A form of a known value, or with `format` the prefix of a token or a private key. */
export interface Pattern extends Literal {
  format?: TokenFormat | "pem";
  /** The first three bytes, big-endian. */
  trigram: number;
}

/** Hashes three bytes into an index of {@linkcode PatternIndex.trigramFlags}. */
export function hashTrigram(trigram: number): number {
  return Math.imul(trigram, 0x9e3779b1 | 0) >>> 16;
}

/** The role of a byte in a scan. A space has no flag. */
export const ByteFlag = {
  /** It can be part of a trigram. */
  visible: 1,
  /** A control character that neither moves the cursor nor starts an escape. */
  inert: 2,
  /** Any other control character. */
  control: 4,
  /** The first byte of a pattern that does not start with three visible characters. */
  irregularStart: 8,
} as const;

function classifyByte(byte: number): number {
  if (!isControlByte(byte)) return byte === SPACE ? 0 : ByteFlag.visible;
  return [BACKSPACE, LINE_FEED, CARRIAGE_RETURN, ESC].includes(byte) ? ByteFlag.control : ByteFlag.inert;
}

/** Returns the number of `bytes` from the space on, or 0 if any is not ASCII. */
function countAsciiCharacters(bytes: Uint8Array): number {
  let count = 0;
  for (const byte of bytes) {
    if (byte > 0x7f) return 0;
    if (byte >= SPACE) count++;
  }
  return count;
}

/** The patterns of a set of secrets, with the tables that locate their candidates. */
export class PatternIndex {
  static readonly #cache = new WeakMap<Secrets, PatternIndex>();
  /** Known values precede formats. */
  readonly patternsByFirstByte: (Pattern[] | undefined)[] = new Array(256).fill(undefined);
  /** Nonzero for the hash of a pattern's first three bytes. */
  readonly trigramFlags: Uint8Array = new Uint8Array(1 << 16);
  /** The {@linkcode ByteFlag} bits of each byte. */
  readonly byteFlags: Uint8Array = new Uint8Array(256).map((_, byte) => classifyByte(byte));
  /** A pattern has a control character that is not part of the visible text. */
  hasInvisibleByte = false;
  /** The fewest printable characters in a match, if no match can contain a non-ASCII byte outside an escape. Else 0. */
  minAsciiLength: number = PEM_PREFIX.length;
  readonly #spans: Uint8Array[] = [];
  #filter?: CandidateFilter;

  /** It is built on first use, because short output does not repay its cost. */
  get filter(): CandidateFilter {
    return this.#filter ??= new CandidateFilter(this.#spans);
  }

  /** Returns the index of `secrets`, which is built once for each object. */
  static getOrCreate(secrets: Secrets): PatternIndex {
    return PatternIndex.#cache.getOrInsertComputed(secrets, () => new PatternIndex(secrets));
  }

  private constructor(secrets: Secrets) {
    for (const [key, value] of Object.entries(secrets)) {
      const { context, origin } = parseSecretKey(key);
      if (context) {
        this.#addPattern(key, value.trim(), undefined, context, origin === "url" && context.endsWith(":") ? "@" : "");
      } else for (const form of getSecretForms(value)) this.#addPattern(key, form);
    }
    for (const format of TOKEN_FORMATS) {
      const key = formatSecretKey({ name: format.name, origin: "format" });
      for (const prefix of format.prefixes) this.#addPattern(key, prefix, format);
    }
    this.#addPattern(formatSecretKey({ name: "private-key", origin: "format" }), PEM_PREFIX, "pem");
  }

  #addPattern(key: string, text: string, format?: Pattern["format"], context = "", suffix = ""): void {
    const bytes = toBytes(context + text + suffix);
    const isWrappable = !format && bytes.length >= MIN_WRAPPABLE_BYTES;
    const trigram = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
    const contextLength = context ? toBytes(context).length : 0;
    (this.patternsByFirstByte[bytes[0]] ??= []).push({
      key,
      bytes,
      contextLength,
      suffixLength: suffix.length,
      isWrappable,
      format,
      trigram,
    });
    if (bytes.length < 3 || bytes.subarray(0, 3).some((byte) => byte === SPACE || isControlByte(byte))) {
      this.byteFlags[bytes[0]] |= ByteFlag.irregularStart;
    } else this.trigramFlags[hashTrigram(trigram)] = 1;
    this.hasInvisibleByte ||= bytes.some((byte) =>
      isControlByte(byte) && byte !== LINE_FEED && byte !== CARRIAGE_RETURN
    );
    // A token with its body is longer than `PEM_PREFIX`.
    if (!format) this.minAsciiLength = Math.min(this.minAsciiLength, countAsciiCharacters(bytes));
    this.#spans.push(bytes);
    // If a line feed splits the first span, the second is intact.
    if (isWrappable) this.#spans.push(bytes.subarray(SPAN_BYTES));
  }
}
