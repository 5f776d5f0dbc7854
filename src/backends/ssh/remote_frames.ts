import { concatBytes, EMPTY_BYTES, LINE_FEED, toText } from "../../text/bytes.ts";
import { MESSAGE_PREFIX } from "./remote_script.ts";

/** A message from the remote script, or a chunk of one of the command's output streams with its start offset. */
export type RemoteFrame = string | { file: "out" | "err"; offset: number; bytes: Uint8Array };

/** Parses the remote script's stdout. Lines without `MESSAGE_PREFIX` are skipped. */
export async function* readRemoteFrames(stream: AsyncIterable<Uint8Array>): AsyncGenerator<RemoteFrame> {
  let line: Uint8Array = EMPTY_BYTES, file: "out" | "err" = "out", offset = 0, remainingBytes = 0;
  for await (let chunk of stream) {
    while (chunk.length > 0) {
      if (remainingBytes > 0) {
        const bytes = chunk.subarray(0, remainingBytes);
        [chunk, remainingBytes] = [chunk.subarray(bytes.length), remainingBytes - bytes.length];
        yield { file, offset, bytes };
        offset += bytes.length;
        continue;
      }
      const newlineIndex = chunk.indexOf(LINE_FEED);
      line = concatBytes([line, newlineIndex < 0 ? chunk : chunk.subarray(0, newlineIndex)]);
      if (newlineIndex < 0) break;
      const text = toText(line);
      [line, chunk] = [EMPTY_BYTES, chunk.subarray(newlineIndex + 1)];
      if (!text.startsWith(MESSAGE_PREFIX)) continue;
      const message = text.slice(MESSAGE_PREFIX.length);
      const [messageType, length, startOffset] = message.split(" ");
      if (messageType !== "out" && messageType !== "err") yield message;
      else [file, remainingBytes, offset] = [messageType, Number(length), Number(startOffset)];
    }
  }
}
