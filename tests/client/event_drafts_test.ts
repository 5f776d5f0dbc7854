import assert from "node:assert/strict";
import * as fc from "fast-check";
import { concatBytes, toBytes } from "../../src/text/bytes.ts";
import { fromOutputPayload } from "../../src/model/output_payload.ts";
import { LIMITS } from "../../src/model/wire.ts";
import { createOutputEvents, createStepEvent, toBatches } from "../../src/client/event_drafts.ts";

const getJsonByteLength = (value) => toBytes(JSON.stringify(value)).length;

Deno.test("any output is split on character boundaries into events and batches within the limits", async () => {
  const segment = fc.tuple(fc.constantFrom("a", "語", "😀", "\0", '"', "\x1b[1m"), fc.nat(60_000));
  await fc.assert(
    fc.property(fc.array(segment, { maxLength: 5 }), fc.boolean(), (segments, isTerminal) => {
      const bytes = toBytes(segments.map(([text, repeatCount]) => text.repeat(repeatCount)).join(""));
      const batches = toBatches(createOutputEvents(bytes, isTerminal));
      for (const events of batches) {
        assert(getJsonByteLength({ events, writer: crypto.randomUUID(), n: 1 }) <= LIMITS.body);
      }
      const payloads = batches.flat().map(({ payload }) => payload);
      for (const payload of payloads) {
        assert(getJsonByteLength(payload) <= LIMITS.payload && !payload.message.includes("\ufffd"));
      }
      if (isTerminal) assert(!payloads.some(({ message }) => message.includes("m")));
      assert.deepEqual(concatBytes(payloads.map((payload) => fromOutputPayload(payload))), bytes);
    }),
    { seed: 1, numRuns: 40 },
  );
});

Deno.test("a batch has at most LIMITS.batch events", () => {
  const batches = toBatches(Array.from({ length: LIMITS.batch + 1 }, () => createStepEvent("a")));
  assert.deepEqual(batches.map(({ length }) => length), [LIMITS.batch, 1]);
});
