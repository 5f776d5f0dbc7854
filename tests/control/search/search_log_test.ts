import assert from "node:assert/strict";
import * as fc from "fast-check";
import { compileByteScanner } from "../../../scripts/build/compile_wasm.ts";
import { BYTE_SCANNER_WASM } from "../../../src/control/search/byte_scanner_wasm.ts";
import { compilePattern } from "../../../src/control/search/line_pattern.ts";
import { MAX_WINDOW_BYTES } from "../../../src/control/search/long_line_joiner.ts";
import { searchLog } from "../../../src/control/search/search_log.ts";
import { MAX_LINE_BYTES } from "../../../src/text/rendering/line_batch.ts";
import { PROPERTY_OPTIONS } from "../../terminal/output_arbitraries.ts";
import { testBothClients } from "../fixture.ts";
import { createMemorySource, renderText } from "../text/memory_source.ts";

async function collectLines(source, query, options = {}) {
  return (await Array.fromAsync(searchLog(source, compilePattern(query), options))).flat();
}

Deno.test("the embedded WebAssembly is compiled from its current source", async () => {
  assert.equal(BYTE_SCANNER_WASM, await compileByteScanner());
});

Deno.test("a search equals a filter of the plain text, whichever lines it skips", async () => {
  // deno-fmt-ignore
  const tokens = [
    "plain line\r\n".repeat(70), "é\tother\n".repeat(90), "needle\r\n", "nee\x1b[1mdle", "nee\x07dle", "nee\u0085dle",
    "neXdle\rnee\n", "\x1b[3Aneedle\x1b[3B\r", "\x1b[?1049h", "\x1b[?1049l", "nee", "dle",
  ];
  const outputs = fc.array(fc.constantFrom(...tokens.slice(0, 2), ...tokens), { maxLength: 25, size: "max" });
  const queries = fc.constantFrom("needle", "ne+dle$", "^n.edle", "(?:needle|other)x?$");
  await fc.assert(
    fc.asyncProperty(outputs, queries, fc.integer({ min: 50, max: 500 }), fc.nat(3), async (...inputs) => {
      const [parts, pattern, chunkBytes, contextLines] = inputs;
      const attempts = [{ attempt: 1, logStart: 0 }, { attempt: 2, logStart: 3000 }];
      const source = createMemorySource(parts.join(""), { chunkBytes, attempts });
      const lines = (await renderText(source)).match(/.*\n|.+/g)?.map((line) => line.replace("\n", "")) ?? [];
      const matches = lines.map((text) => new RegExp(pattern).test(text));
      const expected = lines.map((text, index) => [index + 1, text, matches[index]])
        .filter((_, index) =>
          matches.slice(Math.max(0, index - contextLines), index + contextLines + 1).includes(true)
        );
      const found = await collectLines(source, { pattern }, { contextLines });
      assert.deepEqual(found.map(({ line, text, isMatch }) => [line, text, isMatch]), expected);
    }),
    PROPERTY_OPTIONS,
  );
});

Deno.test("patterns are literal, case-insensitive or POSIX on request, and never span lines", async () => {
  const source = createMemorySource(`a.c\r\nABC\r\nx 12\r\n\r\n${"y".repeat(3 << 20)}z\r\nlast`);
  const cases = [
    [{ pattern: "a.c", isLiteral: true, ignoresCase: true }, [1]],
    [{ pattern: "a.c", ignoresCase: true }, [1, 2]],
    [{ pattern: "[[:space:]][[:digit:]]+" }, [3]],
    [{ pattern: "c\\sABC" }, []],
    [{ pattern: "ABX?C" }, [2]],
    [{ pattern: "\\x41BC" }, [2]],
    [{ pattern: "^$" }, [4]],
    [{ pattern: "z|last" }, [5, 6]],
  ];
  for (const [query, expected] of cases) {
    assert.deepEqual((await collectLines(source, query)).map(({ line }) => line), expected, query.pattern);
  }
});

Deno.test("a slow pattern leaves the event loop running, and is aborted", async () => {
  const source = createMemorySource(`${"a".repeat(60)}\n`), signal = AbortSignal.timeout(200);
  await assert.rejects(collectLines(source, { pattern: String.raw`(\w+\s*)+\1done` }, { signal }), {
    name: "TimeoutError",
  });
});

testBothClients("searchLogs selects all runs, referenced runs or a group", async ({ local, client }) => {
  for (const [name, group] of [["first", undefined], ["second", "checks"]]) {
    const id = await local.startRun({ name, group, argv: [String.raw`printf 'ok\n\033[31merror\033[0m: TS2345\n'`] });
    await (await local.getRun(id)).waitForExit();
  }
  const searchRuns = async (selection) =>
    (await Array.fromAsync(client.searchLogs({ pattern: "error: TS", ...selection })))
      .map(({ report, lines }) => `${report.name}:${lines[0].line}:${lines[0].offset}`);
  assert.deepEqual(await searchRuns({}), ["first:2:4", "second:2:4"]);
  assert.deepEqual(await searchRuns({ references: ["first", "first"] }), ["first:2:4"]);
  assert.deepEqual(await searchRuns({ group: "checks" }), ["second:2:4"]);
  await assert.rejects(searchRuns({ group: "other" }), { kind: "not-found" });
});

Deno.test("a match may span the parts of a long line, which is reported once and counts as one line", async () => {
  const longLine = `${"x".repeat(MAX_LINE_BYTES - 4)}NEEDLEHERE${"y".repeat(MAX_LINE_BYTES)}z`;
  const source = createMemorySource(`first\r\n${longLine}\r\nNEEDLEHERE\r\n${longLine}`, { chunkBytes: 65_536 });
  const lines = ["first", longLine, "NEEDLEHERE", longLine];
  const cases = [
    [{ pattern: "NEEDLEHERE", isLiteral: true }, {}, [2, 3, 4]],
    [{ pattern: "^x+N.*z$" }, {}, [2, 4]],
    [{ pattern: "^y|y$|^LE" }, {}, []],
    [{ pattern: "NEED", matchesWords: true }, {}, []],
    [{ pattern: "^NEEDLE" }, { contextLines: 2 }, [1, 2, 3, 4]],
  ];
  for (const [query, options, expected] of cases) {
    const found = await collectLines(source, query, options);
    assert.deepEqual(found.map(({ line }) => line), expected, query.pattern);
    assert(found.every(({ line, text }) => text === lines[line - 1]), query.pattern);
  }
});

Deno.test("the windows of a line over MAX_WINDOW_BYTES overlap, and their edges match no anchor", async () => {
  // Rows of 1,024 columns end the first window at exactly MAX_WINDOW_BYTES.
  const output = `${"x".repeat(MAX_WINDOW_BYTES - 4)}NEEDLEHERE${"y".repeat(5000)}\r\nlast`;
  const source = createMemorySource(output, { chunkBytes: 1 << 20, terminal: { cols: 1024, rows: 4 } });
  for (const [pattern, expected] of [["NEEDLEHERE", [1]], ["xN|last", [1, 2]], ["NEED$|^x{1,2000000}NEEDL", []]]) {
    assert.deepEqual((await collectLines(source, { pattern })).map(({ line }) => line), expected, pattern);
  }
});
