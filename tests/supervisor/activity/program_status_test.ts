import assert from "node:assert/strict";
import { OscScanner } from "../../../src/supervisor/activity/osc_scanner.ts";
import { ProgramStatus } from "../../../src/supervisor/activity/program_status.ts";
import { filterInput } from "../../../src/supervisor/activity/terminal_replies.ts";
import { toBytes, toText } from "../../../src/text/bytes.ts";

function applyReports(...bodies: string[]) {
  const status = new ProgramStatus();
  for (const body of bodies) status.applyReport(body);
  return status;
}

Deno.test("OscScanner finds the same commands at every chunk size, and skips broken ones", () => {
  const output = toBytes(
    `a]\x1b[1m\x1b]0;é\x07\x1b\x1b]7501;?\x1b\\\x1b]9;cut\n\x1b]2;${
      "x".repeat(5000)
    }\x07\x1b]9;cut\x1b]133;A\x07\x1b]2;`,
  );
  for (const size of [1, 2, 3, 7, 4096, output.length]) {
    const scanner = new OscScanner(), commands: string[][] = [];
    for (let index = 0; index < output.length; index += size) {
      scanner.push(output.subarray(index, index + size), (...command) => commands.push(command));
    }
    assert.deepEqual(commands, [["0;é", "\x07"], ["7501;?", "\x1b\\"], ["133;A", "\x07"]], `chunk size ${size}`);
  }
});

Deno.test("a status report replaces its record, and skips unknown or malformed pairs", () => {
  assert.deepEqual(applyReports("state=idle:junk:x=1:state=blocked:kind=auth:msg=SGk").current, {
    state: "blocked",
    kind: "auth",
    message: "Hi",
    isStale: false,
  });
  const { kind, message } = applyReports("state=blocked:kind=auth:msg=SGk=", "state=blocked:kind=other").current!;
  assert.deepEqual([kind, message], [undefined, undefined]);
});

Deno.test("an invalid status report is discarded", () => {
  const invalidPairs = ["state=busy", "id=a//b", "id=", `id=${"a/".repeat(8)}a`, "msg=***", "msg=/w", "msg=Cg"];
  const oversizedPairs = [`msg=${btoa("x".repeat(2049))}`, `title=${btoa("x".repeat(193))}`, `app=${"x".repeat(33)}`];
  for (const pair of [...invalidPairs, ...oversizedPairs]) {
    assert.equal(applyReports("state=working", `state=blocked:${pair}`).current?.state, "working", pair);
  }
});

Deno.test("a blocked task takes precedence until it is cleared or a shell prompts", () => {
  const reports = ["state=blocked:id=a/b", "state=working", "state=done:id=c"];
  assert.equal(applyReports(...reports).current?.state, "blocked");
  assert.equal(applyReports("state=blocked:id=ab", "state=clear:id=a").current?.state, "blocked");
  assert.equal(applyReports(...reports, "state=clear:id=a").current?.state, "working");
  assert.equal(applyReports(...reports, "state=clear").current, undefined);
  const status = applyReports(...reports);
  status.applyShellMark("A");
  assert.equal(status.current?.state, "prompt");
  status.applyShellMark("C");
  assert.equal(status.current, undefined);
});

Deno.test("filterInput tells keys from a terminal's replies, and removes a second status reply", () => {
  for (
    const [input, text, isTyped] of [
      ["\x1b[A", "\x1b[A", true],
      ["\x1b", "\x1b", true],
      ["\x1b[13;2u", "\x1b[13;2u", true],
      ["\x1b[3;1R\x1b[?1;2c\x1b[I", "\x1b[3;1R\x1b[?1;2c\x1b[I", false],
      ["\x1b]7501;?:states=idle\x1b\\\x1b[?1;2c", "\x1b[?1;2c", false],
      ["\x1b]7501;?\x07y", "y", true],
    ] as const
  ) {
    const result = filterInput(toBytes(input));
    assert.deepEqual([toText(result.bytes), result.isTyped], [text, isTyped], JSON.stringify(input));
  }
});
