import assert from "node:assert/strict";
import { waitForPattern } from "../../../src/control/text/wait_for_pattern.ts";
import { testBothClients } from "../fixture.ts";
import { createMemorySource } from "./memory_source.ts";

Deno.test("a pattern matches the text that was shown, and reports the end of its line", async () => {
  const cases = [
    ["Save\x1b[1Cit\x1b[9Gnow?", /Save it now\?$/m, { match: "Save it now?", nextOffset: 18 }],
    ["50%\r99%\r\n", /^50%$/m, { match: "50%", nextOffset: 3 }],
    ["a\r\nb\r\nb\r\n", /a\nb/, { match: "a\nb", nextOffset: 6 }],
    ["420\r\n", /^42$/m, undefined],
    ["a\r\n", /^$/m, undefined],
    ["\x1b]0;title\x07", /title/, undefined],
  ];
  for (const [output, pattern, expected] of cases) {
    for (const chunkBytes of [1, 100]) {
      const result = await waitForPattern(createMemorySource(output, { chunkBytes }), pattern);
      assert.deepEqual(chunkBytes === 1 ? result?.match : result, chunkBytes === 1 ? expected?.match : expected);
    }
  }
  assert.equal(await waitForPattern(createMemorySource(">>> x\r\n"), />>>/, { afterOffset: 4 }), undefined);
});

testBothClients("a slow match ends at the timeout, and $ matches once output pauses", async ({ local, client }) => {
  const id = await local.startRun({ argv: [`printf '${"a".repeat(60)} 42'; read x`] });
  const run = await client.getRun(id);
  assert.partialDeepStrictEqual(await run.waitUntil({ pattern: /42$/m }), { match: "42", nextOffset: 63 });
  assert.equal((await run.waitUntil({ pattern: /(\w+\s*)+\1done/, timeoutMs: 200 })).condition, "timeout");
});
