import assert from "node:assert/strict";
import { findControlKey, parseDetachKey } from "../../src/terminal/control_key.ts";
import { toBytes } from "../../src/text/bytes.ts";

Deno.test("findControlKey matches the key in every encoding, and no other key", () => {
  const findKeyIndex = (input: string, key = "ctrl-\\") => findControlKey(toBytes(`é${input}`), [parseDetachKey(key)]);
  for (const input of ["\x1c", "\x1b[92;5u", "\x1b[92:124;69:1u", "\x1b[27;5;92~", "\x1b[220;43;28;1;8;1_"]) {
    assert.equal(findKeyIndex(input), 2);
  }
  for (const input of ["\\", "\x1b[92;7u", "\x1b[92;5:3u", "\x1b[93;5u", "\x1b[220;43;28;0;8;1_", "\x1b[A"]) {
    assert.equal(findKeyIndex(input), -1);
  }
  for (const key of ["^Q", "C-q", "Ctrl+Q"]) assert.equal(findKeyIndex("\x1b[113;5u", key), 2);
  assert.throws(() => parseDetachKey("q"), /ctrl-q/);
});
