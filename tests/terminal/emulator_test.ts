import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Emulator } from "../../src/terminal/emulator.ts";
import { createBlankScreen } from "../../src/terminal/screen_state.ts";
import { toBytes } from "../../src/text/bytes.ts";
import { PROPERTY_OPTIONS, tokensArbitrary } from "./output_arbitraries.ts";

Deno.test("an emulator restored from a snapshot has the same text and cursor", async () => {
  await fc.assert(
    fc.asyncProperty(tokensArbitrary, async (tokens) => {
      const original = new Emulator(createBlankScreen(0, { cols: 20, rows: 6 }));
      await original.write(toBytes(tokens.join("")));
      const restored = new Emulator(original.createSnapshot());
      await restored.write(new Uint8Array());
      assert.deepEqual([restored.getText(), restored.cursor], [original.getText(), original.cursor]);
    }),
    PROPERTY_OPTIONS,
  );
});
