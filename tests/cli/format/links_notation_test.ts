import assert from "node:assert/strict";
// deno-lint-ignore no-import-prefix
import { Parser } from "npm:links-notation@0.11.2";
import { formatLinoBlock, formatLinoList, formatLinoValue } from "../../../src/cli/format/links_notation.ts";
import { StartCommandSandbox } from "../start_command/start_command_sandbox.ts";

/** Parses `text` with links-notation and returns each line's tokens. The parser yields a nested line as `(parent, line)`. */
function parseLines(text: string): string[][] {
  return new Parser().parse(text).map(({ values }) => values.at(-1))
    .map((line) => line.values.length > 0 ? line.values.map(({ id }) => id) : [line.id]);
}

const SERIALIZATION_CASES = [
  ["abc", "abc"],
  [7, "7"],
  [true, "true"],
  ["a\\b", "a\\b"],
  ["a b", `"a b"`],
  ["a:b", `"a:b"`],
  ["f(x)", `"f(x)"`],
  ["it's", `"it's"`],
  [`say "hi"`, `'say "hi"'`],
  [`"a" it's`, `'"a" it''s'`],
  [`'a' "b"`, `'''a'' "b"'`],
  [`'a' "b`, `"'a' ""b"`],
  ["a\nb", `"a\nb"`],
  ["a\rb", `"a\rb"`],
  ["a\tb", "a\tb"],
  ["", ""],
  ["null", "null"],
  [null, "null"],
];

for (const [value, expectedText] of SERIALIZATION_CASES) {
  Deno.test(`Links Notation serializes ${JSON.stringify(value)} as ${JSON.stringify(expectedText)}`, () => {
    assert.equal(formatLinoValue(value), expectedText);
    const lines = parseLines(formatLinoBlock("header", { key: `${value}`, after: 1 }));
    assert.deepEqual([lines.length, lines[1][0], lines[2]], [3, "key", ["after", "1"]]);
    // This release of the package splits a value at a doubled quote or a tab, and cannot parse an empty value.
    if (!/'.*"|".*'|\t|^$/.test(`${value}`)) assert.deepEqual(lines[1], ["key", `${value}`]);
  });
}

Deno.test("a block indents objects, arrays and options differently, and omits null values and empty objects", () => {
  const record = {
    processIds: { wrapperPid: 1, commandPids: [2, 3] },
    exitCode: null,
    empty: { none: null },
    history: [{ number: 1, command: "a b" }, { number: 2 }],
    volumes: [],
    blank: "",
    options: { isolated: "screen" },
  };
  assert.deepEqual(formatLinoBlock("id", record).split("\n"), [
    ...["id", "  processIds", "      wrapperPid 1", "      commandPids"],
    ...["        (", "          2", "          3", "        )"],
    ...["  history", "    (", "      number 1", `      command "a b"`, "      number 2", "    )"],
    ...["  volumes ()", "  blank ", "  options", "    isolated screen"],
  ]);
});

Deno.test("a list indents every line of its blocks, and may be empty", () => {
  assert.equal(formatLinoList("executions", { count: 0 }, []), "executions\n  count 0\n  records ()");
  assert.equal(
    formatLinoList("executions", { count: 1 }, [formatLinoBlock("id", { command: "a\nb" })]),
    `executions\n  count 1\n  records\n    id\n      command "a\n    b"`,
  );
});

Deno.test("the links-notation package parses every block that the CLI prints", async () => {
  await using sandbox = new StartCommandSandbox();
  const command = `echo "a: (b)"; sleep 600`;
  const id = await sandbox.launchDetached("-e", "A=b c", command);
  const runAndParse = async (...args: string[]) => {
    const [[header], ...lines] = parseLines(await sandbox.runStartCommandOrThrow(...args));
    return { header, ...Object.fromEntries(lines.toReversed()) };
  };
  const status = await runAndParse("--status", id);
  assert.deepEqual([status.header, status.status, status.command], [id, "executing", command]);
  const list = await runAndParse("--list");
  assert.deepEqual([list.header, list.count, list.uuid], ["executions", "1", id]);
  const resumeAll = await runAndParse("--resume-all");
  assert.deepEqual([resumeAll.header, resumeAll.count, resumeAll.action], ["executionResumeAll", "1", "running"]);
  const control = await runAndParse("--terminate", id);
  assert.deepEqual([control.header, control.status], ["executionControl", "terminated"]);
  const resumed = await runAndParse("--resume", id, "--", "exit 3");
  assert.deepEqual([resumed.header, resumed.command], ["executionResume", "exit 3"]);
  await sandbox.waitForRecord(id);
  const finalStatus = await runAndParse("--status", id);
  assert.deepEqual([finalStatus.exitCode, finalStatus.resumeCount], ["3", "1"]);
});
