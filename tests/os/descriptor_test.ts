import assert from "node:assert/strict";
import { canWriteBlock, openPipe } from "../../src/os/descriptor.ts";
import { libc, toCString } from "../../src/os/libc.ts";
import { openPty } from "../../src/os/pty.ts";

Deno.test("a write can block on a pipe or a terminal, and not on a file or /dev/null", () => {
  const { reader, writer } = openPipe(), { master, slave } = openPty({ cols: 80, rows: 24 });
  const files = [import.meta.filename!, "/dev/null"].map((path) => libc.open(toCString(path), 0));
  assert.deepEqual([writer, slave, ...files].map(canWriteBlock), [true, true, false, false]);
  for (const fd of [reader, writer, master, slave, ...files]) libc.close(fd);
});
