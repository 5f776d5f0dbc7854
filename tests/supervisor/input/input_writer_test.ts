import assert from "node:assert/strict";
import { libc } from "../../../src/os/libc.ts";
import { enableRawMode, openPty } from "../../../src/os/pty.ts";
import { PtyInputQueue } from "../../../src/os/pty_input.ts";
import { InputWriter } from "../../../src/supervisor/input/input_writer.ts";

Deno.test("Enter is not written while a program that leaves raw mode between reads is in canonical mode", async () => {
  const { master, slave, path } = openPty({ cols: 80, rows: 24 });
  using cleanup = new DisposableStack();
  cleanup.defer(() => [slave, master].forEach((fd) => libc.close(fd)));
  using queue = new PtyInputQueue(path);
  const rawMode = enableRawMode(slave), writes = [];
  const write = (bytes) => {
    if (writes.push([new TextDecoder().decode(bytes), queue.isCanonical]) > 1) return;
    rawMode[Symbol.dispose]();
    const timer = setTimeout(() => enableRawMode(slave), 0);
    cleanup.defer(() => clearTimeout(timer));
  };
  await new InputWriter({ write, getMode: () => ({}), terminalPath: path }).write({ text: "6*7" }, () => {});
  assert.deepEqual(writes, [["6*7", false], ["\r", false]]);
});
