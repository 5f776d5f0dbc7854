// A log in memory, for the readers that take any `TextSource`.
import { renderLog } from "../../../src/control/text/render_log.ts";
import { toBytes, toText } from "../../../src/text/bytes.ts";

/** Returns a finished run whose log is the first `logBytes` of `output`. `bytesRead` counts the bytes it has yielded. */
export function createMemorySource(output, { chunkBytes = 256 << 10, logBytes = undefined, ...layout } = {}) {
  const bytes = (typeof output === "string" ? toBytes(output) : output).subarray(0, logBytes);
  return {
    layout: { terminal: { cols: 40, rows: 6 }, earlierSizes: [], attempts: [{ attempt: 1, logStart: 0 }], ...layout },
    report: { logBytes: bytes.length },
    logStart: 0,
    bytesRead: 0,
    *readOutput({ from = 0, to = Infinity }) {
      for (const end = Math.min(to, bytes.length); from < end; from += chunkBytes) {
        const chunk = bytes.slice(from, Math.min(end, from + chunkBytes));
        this.bytesRead += chunk.length;
        yield chunk;
        chunk.fill(0); // Real sources reuse their buffers.
      }
    },
  };
}

export async function renderText(source, selection = {}) {
  let text = "";
  for await (const batch of renderLog(source, selection)) text += toText(batch.bytes);
  return text;
}
