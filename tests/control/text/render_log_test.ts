import assert from "node:assert/strict";
import * as fc from "fast-check";
import { readText } from "../../../src/control/text/read_text.ts";
import { toBytes } from "../../../src/text/bytes.ts";
import { formatSequence } from "../../support/seq.ts";
import { PROPERTY_OPTIONS } from "../../terminal/output_arbitraries.ts";
import { createMemorySource, renderText } from "./memory_source.ts";

Deno.test("reads from nextOffset return each finished line once, wherever the log ended", async () => {
  const tokens = ["word ", "語😀", "\r\n", "\r\n", "\x1b[31m", "\r10%\r99%", "x".repeat(50), "\t", "\x1b]0;title\x07"];
  const outputs = fc.array(fc.constantFrom(...tokens), { maxLength: 60, size: "max" });
  await fc.assert(
    fc.asyncProperty(outputs, fc.array(fc.nat(500)), async (parts, offsets) => {
      const output = `${parts.join("")}\r\n`;
      let text = "", after = 0;
      for (const logBytes of [...offsets.toSorted((a, b) => a - b), undefined]) {
        const result = await readText(createMemorySource(output, { logBytes }), { after });
        text += result.output.replace(/[^\n]*$/, "");
        after = result.nextOffset;
      }
      assert.equal(text, await renderText(createMemorySource(output)));
    }),
    PROPERTY_OPTIONS,
  );
});

Deno.test("tail counts rendered lines, and tail and after read a bounded suffix", async () => {
  const frames = "\x1b[2A\x1b[2Kone 50%\r\n\x1b[2Ktwo 50%\r\n".repeat(3000);
  const output = `${formatSequence(1, 20_000)}one\r\ntwo\r\n${frames}${"\r| waiting".repeat(9000)}`;
  const lines = (await renderText(createMemorySource(output))).split(/(?<=\n)/);
  assert.deepEqual(lines.slice(-4), ["20000\n", "one 50%\n", "two 50%\n", "| waiting"]);
  for (const tail of [0, 1, 2, 4, 9000, 1e9]) {
    assert.equal(await renderText(createMemorySource(output), { tail }), tail ? lines.slice(-tail).join("") : "");
  }
  const source = createMemorySource(formatSequence(1, 500_000));
  assert.equal(await renderText(source, { tail: 2 }), "499999\n500000\n");
  assert.equal(await renderText(source, { after: source.report.logBytes - 9 }), "499999\n500000\n");
  assert(source.bytesRead < source.report.logBytes / 10, `${source.bytesRead} bytes were read`);
});

Deno.test("each later attempt is marked once, starts on a new terminal, and can be selected", async () => {
  const attempts = [{ attempt: 1, logStart: 0 }, { attempt: 2, logStart: 13 }, { attempt: 3, logStart: 17 }];
  const source = createMemorySource("\x1b[?1049hfirsttwo\n\x1b[Hthree\n", { attempts, chunkBytes: 5 });
  assert.equal(await renderText(source), "first\n[runwatch: attempt 2]\ntwo\n[runwatch: attempt 3]\nthree\n");
  assert.equal(await renderText(source, { after: 17 }), "[runwatch: attempt 3]\nthree\n");
  assert.equal(await renderText(source, { after: 18 }), "three\n");
  assert.equal(await renderText(source, { attempt: 2, tail: 5 }), "two\n");
  assert.equal(await renderText(source, { attempt: "last" }), "three\n");
  await assert.rejects(renderText(source, { attempt: 4 }), /last attempt is 3/);
});

Deno.test("output is rendered at the size that the terminal had when it was written", async () => {
  const createRedrawOutput = (rowCount) => `kept\r\n${"x".repeat(30)}\r\n\x1b[${rowCount}A\x1b[Jnew\r\n`;
  const earlierSizes = [{ cols: 20, rows: 6, endOffset: createRedrawOutput(2).length }];
  const source = createMemorySource(createRedrawOutput(2) + createRedrawOutput(1), { earlierSizes });
  assert.equal(await renderText(source), "kept\nnew\n".repeat(2));
});

Deno.test("maxBytes keeps the start and the end, splits no character, and counts the rest", async () => {
  for (const text of [formatSequence(1, 3000), "語😀".repeat(3000)]) {
    const size = toBytes(text).length;
    for (const maxBytes of [0, 1, 30, 100, 1001, size - 1, size]) {
      const { output, omittedBytes } = await readText(createMemorySource(text, { chunkBytes: 700 }), { maxBytes });
      const [tail, head = ""] = output.split(`[runwatch: ${omittedBytes} bytes omitted]\n`).reverse();
      const headText = text.includes("\n") ? head : head.trimEnd();
      assert(toBytes(output).length <= maxBytes && text.startsWith(headText) && text.endsWith(tail), output);
      assert.equal(toBytes(headText + tail).length + omittedBytes, size);
      if (maxBytes >= 100 && maxBytes < size) assert(head && tail);
    }
  }
  const source = createMemorySource(`first\n${`${"x".repeat(99)}\n`.repeat(600_000)}last\n`);
  const { output, omittedBytes } = await readText(source, { maxBytes: 1000 });
  const [head, tail] = output.split(`[runwatch: ${omittedBytes} bytes omitted]\n`);
  assert(head.startsWith("first\n") && tail.endsWith("\nlast\n"));
  assert(Math.abs(head.length + omittedBytes + tail.length - source.report.logBytes) < 100);
  assert(source.bytesRead < source.report.logBytes / 4);
});
