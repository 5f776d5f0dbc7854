import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatMaskedText, maskText, unmaskText } from "../../src/model/masked_text.ts";

Deno.test("masked text contains no secret, and unmasks to the original", async () => {
  const createTextArbitrary = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom("x", "y", "$", "&"), minLength, maxLength });
  await fc.assert(
    fc.property(fc.array(createTextArbitrary(1, 4), { maxLength: 3 }), createTextArbitrary(0, 30), (values, text) => {
      const masked = maskText(text, { ...values });
      assert(!values.some((value) => formatMaskedText(masked).includes(value)));
      assert.equal(unmaskText(JSON.parse(JSON.stringify(masked)), { ...values }), text);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

Deno.test("a longer secret takes precedence over its prefix, and white space around a value does not hide it", () => {
  assert.equal(formatMaskedText(maskText("abcd abc", { SHORT: "abc", LONG: "abcd" })), "[masked:LONG] [masked:SHORT]");
  assert.equal(formatMaskedText(maskText("-p abc", { KEY: "abc\n" })), "-p [masked:KEY]");
  assert.equal(formatMaskedText(maskText("abcd", { PADDED: "abc\r\n", LONG: "abcd" })), "[masked:LONG]");
});

Deno.test("text that looks like a mask stays text", () => {
  assert.equal(unmaskText(maskText("[masked:KEY]", { KEY: "abc" }), { KEY: "abc" }), "[masked:KEY]");
});

Deno.test("unmaskText names the variable that is missing", () => {
  assert.throws(() => unmaskText(maskText("abc", { KEY: "abc" }), {}), { kind: "refused", message: /secret KEY/ });
});
