import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatDuration, formatSize, parseDuration, parseSize } from "../../src/text/units.ts";

Deno.test("durations are parsed in their common spellings", () => {
  const cases = { "90": 90e3, "90s": 90e3, "1m30s": 90e3, " 1 MIN 30 sec\r\n": 90e3, "1.5m": 90e3, ".5": 500, "0": 0 };
  const more = { "500ms": 500, "2 days": 172_800e3, "1w": 604_800e3, "0.1ms": 1, "1.1s": 1100, "1.1h": 3_960_000 };
  for (const [text, ms] of Object.entries({ ...cases, ...more })) assert.equal(parseDuration(text), ms, text);
});

Deno.test("anything else is not a duration", () => {
  for (const text of ["", " ", "s", "-1s", "1x", "1m30", "1.2.3", ".", "1,5s", "1e3", "1month", "9".repeat(30)]) {
    assert.throws(() => parseDuration(text), { name: "SyntaxError", message: /is not a duration/ }, text);
  }
});

Deno.test("sizes are parsed in their common spellings, and anything else is refused", () => {
  const cases = { "4096": 4096, "10b": 10, "64k": 65_536, "64 KB": 65_536, "1.5 GiB": 1.5 * 2 ** 30, "1Mi\n": 2 ** 20 };
  for (const [text, bytes] of Object.entries(cases)) assert.equal(parseSize(text), bytes, text);
  for (const text of ["", "k", "-1", "1x", "1ib", "1k1", "1e3", "99999999t"]) {
    assert.throws(() => parseSize(text), { name: "SyntaxError", message: /is not a size/ }, text);
  }
});

Deno.test("durations and sizes are formatted in their largest units", () => {
  assert.deepEqual(
    [-5, 999, 999.7, 1000, 90e3, 3_601e3, 3_661e3, 90_061e3].map(formatDuration),
    ["0ms", "999ms", "999ms", "1s", "1m30s", "1h", "1h1m", "1d1h"],
  );
  assert.deepEqual(
    [0, 1023, 1024, 1536, 2 ** 20 - 1, 2 ** 30, 2 ** 50].map(formatSize),
    ["0 B", "1023 B", "1 KiB", "1.5 KiB", "1 MiB", "1 GiB", "1024 TiB"],
  );
});

Deno.test("a formatted value parses to approximately the original", async () => {
  await fc.assert(
    fc.property(fc.nat(), (n) => {
      assert(parseDuration(formatDuration(n)) <= n && parseDuration(formatDuration(n)) >= n / 2);
      assert(Math.abs(parseSize(formatSize(n)) - n) <= n / 20);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
