/** Writes all of `bytes` to `writer`, repeating the call after each partial write. */
export function writeAllSync(writer: Pick<Deno.FsFile, "writeSync">, bytes: Uint8Array): void {
  for (let offset = 0; offset < bytes.length;) offset += writer.writeSync(bytes.subarray(offset));
}
