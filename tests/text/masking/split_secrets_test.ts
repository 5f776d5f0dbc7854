import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Emulator } from "../../../src/terminal/emulator.ts";
import { createBlankScreen } from "../../../src/terminal/screen_state.ts";
import { toBytes } from "../../../src/text/bytes.ts";
import { stripEscapes } from "../../../src/text/escapes.ts";
import { LineRenderer } from "../../../src/text/rendering/line_renderer.ts";
import { generateText, maskInChunks } from "./support.ts";

const SECRETS = { PASSWORD: "c0rrect-horse//battery", SHORT: "hunter22", TOKEN: `ghp_${generateText(36)}` };
const UNKNOWN_TOKENS = [
  `ghp_${generateText(36, 2)}`,
  `rw_${generateText(43, 3)}`,
  `AKIA${generateText(16, 4).toUpperCase()}`,
];
const VALUES = [...Object.values(SECRETS), ...UNKNOWN_TOKENS];

const ESCAPES = [
  "\x1b[01;31m\x1b[K",
  "\x1b[m",
  "\x1b[38;2;1;2;3m",
  "\x1b(B",
  "\x1b]8;;http://a/b\x1b\\",
  "\x1b]0;t\x07",
  "\0",
];

/** Each returns what a line editor prints before `character` to wrap the line: readline's two ways, zsh and libedit. */
const WRAPS = [() => " \r", (character) => `${character}\r`, (character) => ` \r\x1b[K${character}\r`, () => " \b"];
const TYPING_ERRORS = ["Z\b \b", "ZQ\b\x1b[K\b\x1b[K"];

const filler = fc.array(
  fc.constantFrom("make all ", "g ", "hunt ", "\r\n", "\x1b[32m", "ok: 12 files, é. ".repeat(17)),
  { maxLength: 6 },
)
  .map((parts) => `${parts.join("")} `);
const cuts = fc.array(fc.nat(), { maxLength: 30 });

/** Generates a secret with `separators` before random characters, between ordinary output. */
function generateSplitOutput(separators, values = VALUES, maxLength = 5) {
  const insertions = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...separators)), { maxLength });
  return fc.tuple(filler, fc.constantFrom(...values), insertions, filler).map(([before, value, insertions, after]) => {
    const separatorsByIndex = new Map(
      insertions.map(([index, separator]) => [1 + index % (value.length - 1), separator]),
    );
    const splitValue = [...value].map((character, index) => {
      const separator = separatorsByIndex.get(index) ?? "";
      return (typeof separator === "string" ? separator : separator(character)) + character;
    }).join("");
    return { before, value, after: `;${after}`, text: `${before}${splitValue};${after}` };
  });
}

function renderLines(text, terminal) {
  const renderer = new LineRenderer({ terminal });
  return [...renderer.push(toBytes(text)).toLines(), ...renderer.end().toLines()].map((line) => line.text).join("\n");
}

Deno.test("a secret that escapes split is masked whole, and every escape is kept", async () => {
  // deno-lint-ignore no-control-regex
  const listEscapes = (text) => text.match(/\x1b(?:\[[\d;]*.|\][^\x07\x1b]*|\(B|\\)/g);
  await fc.assert(
    fc.property(generateSplitOutput(ESCAPES), cuts, ({ before, after, text }, cuts) => {
      const masked = maskInChunks(SECRETS, text, cuts);
      assert.equal(stripEscapes(masked).replace(/\[masked:[\w-]+\]/, "*"), stripEscapes(`${before}*${after}`));
      assert.deepEqual(listEscapes(masked), listEscapes(text));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

Deno.test("wraps and typing errors leave at most a short prefix, at any chunk boundary", async () => {
  const wrappableValues = [SECRETS.PASSWORD, SECRETS.TOKEN];
  const output = fc.oneof(
    generateSplitOutput([...ESCAPES, ...WRAPS, ...TYPING_ERRORS]),
    generateSplitOutput(["\r\n", "\n", "\r\n    "], wrappableValues, 1),
  );
  await fc.assert(
    fc.property(output, cuts, ({ before, value, after, text }, cuts) => {
      const masked = maskInChunks(SECRETS, text, cuts);
      assert.equal(masked, maskInChunks(SECRETS, text));
      assert(masked.startsWith(before) && masked.endsWith(after));
      const [visiblePrefix, remainder] = stripEscapes(masked.slice(before.length, -after.length)).split(
        /\[masked:[\w-]+\]/,
      );
      // A match is complete at its last character, which a wrap may then repeat.
      assert(
        ["", "\n", "\r\n", value.at(-1), `\r${value.at(-1)}`, `${value.at(-1)}\r${value.at(-1)}`].includes(remainder),
      );
      assert(!visiblePrefix.replace(/[\sZQ]/g, "").includes(value.replace(/[ZQ]/g, "").slice(0, 8)));
    }),
    { seed: 2, numRuns: 2000 },
  );
});

Deno.test("neither the line renderer nor the emulator can rejoin a secret, even with pauses", async () => {
  let joinedCount = 0;
  await fc.assert(
    fc.asyncProperty(
      generateSplitOutput([...ESCAPES, ...WRAPS, ...TYPING_ERRORS]),
      cuts,
      fc.integer({ min: 20, max: 200 }),
      async ({ value, text }, cuts, cols) => {
        const size = { cols, rows: 40 };
        if (renderLines(text, size).includes(value)) joinedCount++;
        const masked = maskInChunks(SECRETS, text, cuts, true);
        const emulator = new Emulator(createBlankScreen(0, size));
        await emulator.write(toBytes(masked));
        const screen = emulator.getText();
        for (const derived of [stripEscapes(masked), renderLines(masked, size), renderLines(masked, null), screen]) {
          assert(!derived.replaceAll("\n", "").includes(value.slice(-8)));
        }
        assert.match(masked, /\[masked:/);
      },
    ),
    { seed: 3, numRuns: 300 },
  );
  assert(joinedCount > 50, "The unmasked output must render the secret");
});

Deno.test("a secret that a pager or an editor wraps is masked on both rows, at every column", () => {
  const wraps = {
    vim: (last) => `${last}\x1b[2;1H`,
    "vim with line numbers": (last) => `${last}\x1b[2;1H\x1b[33m    \x1b[m`,
    "less -N": () => " \b     12 ",
    nano: () => "\x1b[3;1H\x1b(B\x1b[0;7m  \x1b(B\x1b[m ",
    "a line feed and a number": () => "\r\n  2 ",
  };
  const secrets = { ...SECRETS, DIGITS: "1a2b12cc3 d4e5f6g2" }, padding = "make all ".repeat(80);
  for (const [name, formatWrap] of Object.entries(wraps)) {
    for (const value of [secrets.PASSWORD, secrets.TOKEN, secrets.DIGITS, UNKNOWN_TOKENS[0]]) {
      // A token that is in no variable is recognized by its whole prefix.
      for (let index = UNKNOWN_TOKENS.includes(value) ? 4 : 1; index < value.length - 1; index++) {
        const text = `${padding}${value.slice(0, index)}${formatWrap(value[index - 1])}${
          value.slice(index)
        };${padding}`;
        for (const cuts of [[], [padding.length + index + 1]]) {
          const masked = stripEscapes(maskInChunks(secrets, text, cuts).slice(padding.length, -padding.length));
          assert.match(masked.replace(/\s/g, ""), /^.{0,6}\[masked:[\w-]+\];$/, `${name}: ${index}: ${masked}`);
        }
      }
    }
  }
});
