import assert from "node:assert/strict";
import * as fc from "fast-check";
import { toBytes, toText } from "../../../src/text/bytes.ts";
import { MAX_LINE_BYTES } from "../../../src/text/rendering/line_batch.ts";
import { LineRenderer } from "../../../src/text/rendering/line_renderer.ts";
import { LineWriter } from "../../../src/text/rendering/line_writer.ts";

const terminal = { cols: 20, rows: 5 };

function renderLines(input, options = {}, chunkBytes = Infinity) {
  const renderer = new LineRenderer(options), bytes = typeof input === "string" ? toBytes(input) : input, lines = [];
  for (let start = 0; start < bytes.length; start += chunkBytes) {
    const chunk = bytes.slice(start, start + chunkBytes);
    for (const line of renderer.push(chunk).toLines()) lines.push(line);
    chunk.fill(0); // Readers reuse their buffers.
  }
  return [...lines, ...renderer.end().toLines()];
}

const joinLines = (lines) => lines.map(({ text, isTerminated }) => isTerminated ? `${text}\n` : text).join("");

Deno.test("output reads as a person saw it, on a terminal and on pipes", () => {
  const cases = [
    ["Save\x1b[1Cit\x1b[9Gnow?", "Save it now?"],
    ["10%\b\b\b99%", "99%"],
    ["N\bNA\bAM\bME\bE _\bx\r\n", "NAME x\n"],
    ["ready> ", "ready> "],
    ["In [1]: \r\n\r\n \b\x1b[2A\x1b[8C", "In [1]: "],
    ["abc\b \b", "ab"],
    ["downloading\r           \rdone\r\n", "done\n"],
    ["a\tb\r\n\r\n\r\n", "a\tb\n\n\n"],
    ["1/2\r\n1/2\r\n\x1b[2A\x1b[2K2/2\r\n\x1b[2K2/2\r\n", "2/2\n2/2\n"],
    ["a\r\nb\r\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gc\r\n", "c\n"],
    ["a\r\nb\r\n\x1b[2A\x1b[Jc\r\n", "c\n"],
    ["before\r\n\x1b[H\x1b[2J\x1b[3Jafter\r\n", "before\nafter\n"],
    ["before\r\n\x1b[H\x1b[Jafter\r\n\x1bclast", "before\nafter\nlast"],
    ["$ vi\r\n\x1b[?1049h\x1b[Hone\x1b[Htwo\x1b[3;2H~\x1b[?1049l$ ", "$ vi\ntwo\n\n ~\n$ "],
    ["\x1b[?1049hframe\x1b[2J\x1b[?1049l", "frame\n"],
    ["語語\x1b[2Gx", " x語"],
    ["e\u0301😀\x1b[4Gx", "e\u0301😀x"],
    ["ac\b\x1b[@b\x1b[G\x1b[P", "bc"],
    ["\x1b]0;title\x07\x1b]8;;http://a.test\x1b\\link\x1b]8;;\x1b\\\x1b(0qx\x1b(B-\x1b[2b", "link─│---"],
    ["a\x1b]0;no terminator\nb", "a\nb"],
    [`${"x".repeat(150)}\r\nnext`, `${"x".repeat(150)}\nnext`],
  ];
  for (const [output, expected] of cases) {
    for (const options of [{ terminal }, {}]) assert.equal(joinLines(renderLines(output, options)), expected);
  }
});

Deno.test("a line editor's wrap and a redraw of wrapped rows use the terminal's width", () => {
  const text = "x".repeat(20);
  assert.equal(joinLines(renderLines(`${text} \ryz\r\n`, { terminal })), `${text}yz\n`);
  assert.equal(joinLines(renderLines(`${text} \r\x1b[Kyz`, { terminal })), `${text}yz`);
  assert.equal(joinLines(renderLines(`${text}50%\r\x1b[Kdone`, { terminal })), `${text}\ndone`);
  assert.equal(joinLines(renderLines(`kept\r\n${text}y\r\n\x1b[2A\x1b[Jnew\r\n`, { terminal })), "kept\nnew\n");
});

Deno.test("the result depends neither on chunk boundaries nor on the fast path", async () => {
  const text = [
    "a",
    "hello world ",
    "語",
    "😀",
    "e\u0301",
    "\t",
    "\r\n",
    "\r\n",
    "\n",
    "\x1b[1;31m",
    "\x1b[0m",
    "\x1b[K",
  ];
  const controls = "A 2A B 3C D 5G H 2;3H J 1J 2J 1K 2K X 2@ 2P L M S T 2;4r r s u ?1049h ?1049l ?7l ?7h 4h 4l 3b"
    .split(" ").map((sequence) => `\x1b[${sequence}`).concat("\r", "\b", "\x1bM", "\x1b]0;t\x07", "\x1b(0", "\x1b(B");
  const fragment = fc.oneof(
    { weight: 8, arbitrary: fc.constantFrom(...text).map(toBytes) },
    { weight: 2, arbitrary: fc.constant(toBytes("\x1b[32mé line\x1b[K\r\n".repeat(8))) },
    { weight: 4, arbitrary: fc.constantFrom(...controls).map(toBytes) },
    { weight: 1, arbitrary: fc.uint8Array({ maxLength: 3 }) },
  );
  await fc.assert(
    fc.property(
      fc.array(fragment, { maxLength: 60, size: "max" }),
      fc.integer({ min: 1, max: 9 }),
      (parts, chunkBytes) => {
        const bytes = Uint8Array.from(parts.flatMap((part) => [...part]));
        const expected = renderLines(bytes, { terminal });
        assert.deepEqual(renderLines(bytes, { terminal }, chunkBytes), expected);
        assert.equal(joinLines(renderLines(bytes, { terminal, styles: "emit" })), joinLines(expected));
        // deno-lint-ignore no-control-regex
        assert(expected.every(({ text }) => !/[\0-\x08\n-\x1f\x7f-\x9f]/.test(text)));
      },
    ),
    { seed: 1, numRuns: 400 },
  );
});

Deno.test("lines carry their offsets and styles", () => {
  assert.deepEqual(renderLines("😀\x1b[1;38;5;9mb\r\nc\x1b[22;48;2;1;2;3md\x1b[me", { offset: 100, styles: "emit" }), [
    {
      text: "😀b",
      offset: 100,
      endOffset: 118,
      isTerminated: true,
      styles: [{ start: 2, end: 3, style: { bold: true, foreground: 9 } }],
    },
    {
      text: "cde",
      offset: 118,
      endOffset: 140,
      isTerminated: false,
      styles: [
        { start: 0, end: 1, style: { bold: true, foreground: 9 } },
        { start: 1, end: 2, style: { foreground: 9, background: "#010203" } },
      ],
    },
  ]);
});

Deno.test("a hyperlink is a style that outlasts an SGR reset, at any chunk size", () => {
  const output = "\x1b]8;id=1;http://a.test/;x\x1b\\\x1b[1ma\x1b[mb\x1b]0;title\x07c\x1b]8;;\x07d";
  const link = "http://a.test/;x";
  for (const chunkBytes of [1, 3, 1000]) {
    const [{ text, styles }] = renderLines(output, { styles: "emit" }, chunkBytes);
    assert.deepEqual([text, styles], ["abcd", [
      { start: 0, end: 1, style: { bold: true, link } },
      { start: 1, end: 3, style: { link } },
    ]]);
  }
});

Deno.test("a clone continues with the screen and the style, and peek changes nothing", () => {
  const renderer = new LineRenderer({ terminal, styles: "track" });
  renderer.push(toBytes(`a\r\n\x1b[31m${"b\r\n".repeat(50)}c`));
  assert.equal(toText(renderer.peek().bytes), "b\nb\nb\nb\nc");
  const clone = renderer.clone("emit");
  clone.push(toBytes("d"));
  assert.deepEqual(clone.end().toLines().at(-1).styles, [{ start: 0, end: 2, style: { foreground: 1 } }]);
  assert.equal(toText(renderer.end().bytes), "b\nb\nb\nb\nc");
});

Deno.test("flush emits ordinary lines at once, and a redrawn frame only on request", () => {
  const renderer = new LineRenderer({ terminal });
  const pushAndFlush = (text) => toText(renderer.push(toBytes(text)).bytes) + toText(renderer.flush().bytes);
  assert.equal(pushAndFlush("one\r\ntw"), "one\n");
  assert.equal(pushAndFlush("o\r\n1%\r\n"), "two\n1%\n");
  assert.equal(pushAndFlush("\x1b[A\x1b[2K2%\r\n"), "");
  assert.equal(pushAndFlush("\x1b[A\x1b[2Kstatic\r\n3%\r\n\x1b[A\x1b[2K4%\r\n"), "static\n");
  assert.equal(toText(renderer.flush(true).bytes), "4%\n");
  assert.equal(renderer.end().count, 0);
});

Deno.test("overwritten text is reported, and gaps and restarts become marker lines", () => {
  const overwriteWriter = new LineWriter(false), renderer = new LineRenderer({ overwriteWriter });
  renderer.push(toBytes("first\rsecond\r\x1b[Kthird"));
  assert.equal(toText(overwriteWriter.batch.bytes), "first\nsecond\n");
  assert.equal(toText(renderer.push({ gap: 7 }).bytes), "third\n[runwatch: 7 bytes dropped]\n");
  assert.equal(renderer.offset, 28);
  assert.equal(toText(renderer.restart("[attempt 2]").bytes), "[attempt 2]\n");
});

Deno.test("a spinner's frames on a long line are reported as overwritten only once", () => {
  const overwriteWriter = new LineWriter(false), label = "wait ".repeat(30);
  new LineRenderer({ overwriteWriter }).push(toBytes(`${label}${"-\b/\b|\b".repeat(1000)}!`));
  assert.equal(toText(overwriteWriter.batch.bytes), `${label}-\n${label}/\n${label}|\n`);
});

Deno.test("a very long line is emitted in bounded parts, with no added line feed", () => {
  const text = `${"x".repeat(3 * MAX_LINE_BYTES)}\nend`, lines = renderLines(text, { terminal }, 65_536);
  assert.equal(joinLines(lines), text);
  assert(lines.every((line) => line.text.length <= MAX_LINE_BYTES + terminal.cols));
});
