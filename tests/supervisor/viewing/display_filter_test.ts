import assert from "node:assert/strict";
import * as fc from "fast-check";
import { DisplayFilter } from "../../../src/supervisor/viewing/display_filter.ts";
import { concatBytes, toText } from "../../../src/text/bytes.ts";
import {
  offsetsArbitrary,
  PROPERTY_OPTIONS,
  QUERIES,
  splitAtOffsets,
  tokensArbitrary,
} from "../../terminal/output_arbitraries.ts";

Deno.test("DisplayFilter removes only the queries, for any chunk boundaries", () => {
  fc.assert(
    fc.property(tokensArbitrary, offsetsArbitrary, (tokens, offsets) => {
      const filter = new DisplayFilter();
      const output = concatBytes(splitAtOffsets(tokens.join(""), offsets).map((chunk) => filter.filterLogChunk(chunk)));
      assert.equal(toText(output), tokens.filter((token) => !QUERIES.includes(token)).join(""));
    }),
    PROPERTY_OPTIONS,
  );
});
