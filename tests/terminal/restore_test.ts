import assert from "node:assert/strict";
import { Emulator } from "../../src/terminal/emulator.ts";
import { EscapeScanner } from "../../src/terminal/escape_scanner.ts";
import { createBlankScreen } from "../../src/terminal/screen_state.ts";
import { parseTerminalSize } from "../../src/terminal/terminal_size.ts";
import { toBytes } from "../../src/text/bytes.ts";

async function emulateOutput(output: string, cols = 20) {
  const emulator = new Emulator(createBlankScreen(0, { cols, rows: 6 }));
  await emulator.write(toBytes(output));
  return emulator;
}

const formatLink = (url: string, text: string) => `\x1b]8;;${url}\x1b\\${text}\x1b]8;;\x1b\\`;

Deno.test("an emoji occupies two columns, and a combining mark none", async () => {
  assert.equal((await emulateOutput("✅🚀🫠e\u0301\x1b[9Gx")).getText(), "✅🚀🫠e\u0301 x");
});

Deno.test("a serialized screen has its hyperlinks and title, also after a checkpoint", async () => {
  const url = `https://example.test/${"p".repeat(300)}`, title = `\x1b]2;${"t".repeat(200)}\x07`;
  for (const prefix of ["", "\x1b[?1049h"]) {
    const line = `see ${formatLink(url, "the 文書")}${formatLink("file:///b", "b")} end`;
    const emulator = await emulateOutput(prefix + title + line);
    for (
      const serialized of [
        emulator.serializeScreen(),
        (await emulateOutput(emulator.serializeScreen())).serializeScreen(),
      ]
    ) {
      assert(serialized.includes(line) && serialized.includes(title), JSON.stringify(serialized));
    }
  }
  const wrapped = await emulateOutput(formatLink("file:///a", "0123456789"), 4);
  assert.equal((await emulateOutput(wrapped.serializeScreen(), 4)).getText(), "0123\n4567\n89");
});

Deno.test("a resize resets the scroll region, and fitting to a viewer keeps it", async () => {
  const emulator = await emulateOutput("\x1b[1;5r");
  emulator.fitToViewer({ cols: 30, rows: 8 });
  assert(emulator.serializeScreen().includes("\x1b[1;5r"));
  emulator.resize({ cols: 30, rows: 9 });
  assert(!emulator.serializeScreen().includes("\x1b[1;5r"));
});

Deno.test("the reset sequence restores exactly the colours that are still changed, and closes a hyperlink", () => {
  const { modes } = new EscapeScanner();
  const escapes = ["4;1;red;2;?;3;blue", "10;white;black", "12;red", "104;3", "112", "8;;file:///a"];
  for (const escape of escapes) modes.applyEscape(`\x1b]${escape}\x1b\\`);
  assert.equal(modes.getResetSequence(), "\x1b]104;1\x07\x1b]110\x07\x1b]111\x07\x1b]8;;\x1b\\\x1b[0m");
  for (const escape of ["104", "110", "8;;"]) modes.applyEscape(`\x1b]${escape}\x07`);
  assert.equal(modes.serializeModes(), "\x1b]11;black\x07");
});

Deno.test("a huge repeat count does not block the emulator", async () => {
  const output = [..."bILMSTZ"].map((final) => `\x1b[2000000000${final}`).join("");
  assert.equal((await emulateOutput(`a${output}b`)).getText(), "ab");
});

Deno.test("parseTerminalSize accepts the usual spellings, and rejects other text", () => {
  for (const text of ["120x35", " 120X35 ", "120×35", "120,35"]) {
    assert.deepEqual(parseTerminalSize(text), { cols: 120, rows: 35 });
  }
  for (const text of ["120", "0x0", "1001x24", "80x24x2"]) assert.throws(() => parseTerminalSize(text), /COLSxROWS/);
});
