import assert from "node:assert/strict";
import { classifyActivity } from "../../../src/supervisor/activity/classify_activity.ts";
import { toBytes } from "../../../src/text/bytes.ts";
import { LineRenderer } from "../../../src/text/rendering/line_renderer.ts";

/** Returns the question of an event loop that polls the terminal and a socket after `output`, or null. */
function getQuestion(output, evidence = {}) {
  const renderer = new LineRenderer({ terminal: { cols: 80, rows: 24 } });
  renderer.push(toBytes(output));
  return classifyActivity({
    kernel: {
      reader: { isExclusive: false, isMainThread: true, timeoutMs: Infinity },
      inspectWakeSources: () => ({ hasAny: true, isServer: false }),
    },
    mode: { isCanonical: false, echoes: false },
    getScreen: () => renderer.getScreenLines(),
    isSettled: () => true,
    isCursorVisible: !output.includes("\x1b[?25l"),
    inputOffset: 0,
    ...evidence,
  }).prompt;
}

Deno.test("the screens of prompt libraries and editors are questions, and a status above an input field is not", () => {
  const cases = [
    ["In [1]: \r\n\r\n \b\x1b[2A\x1b[8C", "In [1]:"],
    ["Name:\r\n\r\ntoolbar\r\x1b[2A\x1b[6C", "Name:"],
    ["\x1b[?25l✔ Name … \r\n? Colour … \r\n▸ red\r\n  green", "? Colour …\n▸ red\n  green"],
    ["\x1b[?1049h\r\n# Enter the message\r\n~\r\n1,1 All\x1b[H", "# Enter the message"],
    ["Running the tests\r\n> \r\nesc to interrupt\r\x1b[A\x1b[2C", null],
    ["Installing…\r\nFilter: \r\ntoolbar\r\x1b[A\x1b[8C", null],
  ];
  for (const [output, expected] of cases) assert.equal(getQuestion(output), expected, JSON.stringify(output));
});

Deno.test("a numbered prompt below a reply is a question before the screen has settled", () => {
  const evidence = { isSettled: () => false, isReply: true, previousPrompt: "In [1]: ", inputOffset: 8 };
  assert.equal(getQuestion("In [1]: 6*7\r\nOut[1]: 42\r\nIn [2]: ", evidence), "In [2]:");
  assert.equal(getQuestion("In [1]: 6*7\r\nStep 2: ", evidence), null);
});
