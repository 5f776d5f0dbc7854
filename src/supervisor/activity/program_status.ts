/**
 * The state that programs report: OSC 7501 (the Program Status Protocol) and OSC 133 (shell prompt marks).
 *
 * @module
 */

const STATES = ["blocked", "working", "idle", "done", "error"] as const;

const KINDS = ["permission", "question", "auth"] as const;

/** The OSC text that answers the query `7501;?`. */
export const STATUS_QUERY_REPLY = `7501;?:states=idle,working,done,blocked,error:kinds=${KINDS.join(",")}`;

const MAX_MESSAGE_BYTES = 2048, MAX_TITLE_BYTES = 192, MAX_APP_LENGTH = 32, MAX_RECORDS = 64;

/** A program's state. `prompt` is a shell's. */
export interface StatusRecord {
  state: typeof STATES[number] | "prompt";
  kind?: typeof KINDS[number];
  /** Not masked. */
  message?: string;
  /** Input was written after the report, which may have made it obsolete. */
  isStale: boolean;
}

/** @throws If `text` is not base64 of at most `maxBytes` of UTF-8 without control characters. */
function decodeText(text: string, maxBytes: number): string {
  const bytes = Uint8Array.fromBase64(text), decoded = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  if (bytes.length > maxBytes || /\p{Cc}/u.test(decoded)) throw new RangeError("Invalid text in a status report.");
  return decoded;
}

/** The status records of a terminal, by id. The program's own record has the id "". */
export class ProgramStatus {
  readonly #records = new Map<string, StatusRecord>();

  /** The record that decides the activity: any that is blocked, else the program's own, else any that is working. */
  get current(): StatusRecord | undefined {
    const records = [...this.#records.values()];
    return records.findLast(({ state }) => state === "blocked") ?? this.#records.get("") ??
      records.find(({ state }) => state === "working");
  }

  /** Applies the pairs of an OSC 7501 report. An invalid report is discarded. */
  applyReport(body: string): void {
    const fields = new Map(
      body.split(":").flatMap((pair) => {
        const [, key, value] = /^\s*(\w+)\s*=\s*(.*?)\s*$/.exec(pair) ?? [];
        return key ? [[key, value]] : [];
      }),
    );
    const id = fields.get("id") ?? "", state = STATES.find((state) => state === fields.get("state"));
    if (fields.has("id") && !/^[\w.+-]+(\/[\w.+-]+){0,7}$/.test(id)) return;
    if ((fields.get("app")?.length ?? 0) > MAX_APP_LENGTH) return;
    let message: string;
    try {
      decodeText(fields.get("title") ?? "", MAX_TITLE_BYTES);
      message = decodeText(fields.get("msg") ?? "", MAX_MESSAGE_BYTES);
    } catch {
      return;
    }
    if (fields.get("state") === "clear") {
      for (const key of this.#records.keys()) if (!id || `${key}/`.startsWith(`${id}/`)) this.#records.delete(key);
    }
    if (!state) return;
    const kind = state === "blocked" ? KINDS.find((kind) => kind === fields.get("kind")) : undefined;
    this.#records.delete(id);
    this.#records.set(id, { state, kind, message: message || undefined, isStale: false });
    if (this.#records.size > MAX_RECORDS) this.#records.delete(this.#records.keys().find((key) => key !== "")!);
  }

  /** Applies an OSC 133 `mark`: A and B delimit a prompt, and C starts its command. */
  applyShellMark(mark: string): void {
    if (mark === "A" || mark === "B") {
      this.clearRecords();
      this.#records.set("", { state: "prompt", isStale: false });
    } else if (mark === "C" && this.#records.get("")?.state === "prompt") this.clearRecords();
  }

  /** Records that input was written. */
  markStale(): void {
    for (const record of this.#records.values()) record.isStale = true;
  }

  /** Removes every record. */
  clearRecords(): void {
    this.#records.clear();
  }
}
