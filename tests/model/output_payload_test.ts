import assert from "node:assert/strict";
import * as fc from "fast-check";
import { toBytes } from "../../src/text/bytes.ts";
import { fromOutputPayload, toOutputPayload } from "../../src/model/output_payload.ts";

Deno.test("any bytes round-trip through a payload's JSON", async () => {
  const text = fc.string({ unit: fc.constantFrom("a", "語", "😀", "\ufeff", "\ufffd", "\r", "\0", "\x1b[0m") });
  const bytes = fc.oneof(fc.uint8Array(), fc.uint8Array({ minLength: 8190, maxLength: 8200 }), text.map(toBytes));
  await fc.assert(
    fc.property(bytes, fc.boolean(), (bytes, terminal) => {
      assert.deepEqual(fromOutputPayload(JSON.parse(JSON.stringify(toOutputPayload(bytes, terminal)))), bytes);
    }),
    { seed: 1, numRuns: 300 },
  );
});

Deno.test("raw is present only when the message is not the exact bytes", () => {
  const red = "\x1b[31mred\r\n";
  assert.deepEqual(toOutputPayload(toBytes("語\r\n"), true), { message: "語\r\n" });
  assert.deepEqual(toOutputPayload(toBytes(red), false), { message: red });
  assert.deepEqual(toOutputPayload(toBytes(red), true), { message: "red\r\n", raw: btoa(red) });
  assert.deepEqual(toOutputPayload(Uint8Array.of(0xff), false), { message: "\ufffd", raw: "/w==" });
});

Deno.test("a gap keeps its size, and has a marker in its message", () => {
  const payload = toOutputPayload({ gap: 12 }, false);
  assert.match(payload.message, /12 bytes dropped/);
  assert.deepEqual(fromOutputPayload(payload), { gap: 12 });
});

Deno.test("other writers' payloads are not mistaken for output", () => {
  for (const payload of [undefined, null, 3, "text", [], { message: 3 }, { gap: -1 }, { gap: 0.5 }, { gap: "1" }]) {
    assert.equal(fromOutputPayload(payload), undefined);
  }
});
