import assert from "node:assert/strict";
import { runMatcher } from "../../../src/control/text/run_matcher.ts";

Deno.test("a match that ends at about its inline timeout returns its result", async () => {
  // `indexOf` cannot be interrupted, so the timeout fires during the matcher's last operation.
  const text = new TextDecoder().decode(new Uint8Array(32 << 20).fill(120));
  assert.equal(await runMatcher((_, text) => text.indexOf("xxy"), /x+/, text), -1);
});
