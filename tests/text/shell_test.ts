import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatCommandLine, quoteShellArgument } from "../../src/text/shell.ts";

function runShellScript(script, env = {}) {
  return new TextDecoder().decode(new Deno.Command("/bin/sh", { args: ["-c", script], env }).outputSync().stdout);
}

Deno.test("a shell parses quoted arguments back to the originals", async () => {
  const unit = fc.constantFrom(..."a=%^,:@+-~#'\"\\$`!*?[]{}()<>|&; \t\n語");
  const argv = await fc.sample(fc.string({ unit, maxLength: 6 }), { seed: 1, numRuns: 2000 });
  assert.deepEqual(runShellScript(formatCommandLine(["printf", "%s\\0", ...argv])).split("\0").slice(0, -1), argv);
});

Deno.test("simple arguments are not quoted, and a single element is a script", () => {
  assert.equal(formatCommandLine(["make", "-j4", "CC=gcc", "a b", ""]), "make -j4 CC=gcc 'a b' ''");
  assert.equal(formatCommandLine(["echo a | wc"]), "echo a | wc");
  assert.equal(quoteShellArgument("it's"), `'it'\\''s'`);
});

Deno.test("a program whose name looks like an assignment or a keyword is still run as a program", () => {
  const PATH = Deno.makeTempDirSync();
  try {
    for (const name of ["A=b", "if", "done"]) {
      Deno.symlinkSync("/bin/sh", `${PATH}/${name}`);
      assert.equal(runShellScript(formatCommandLine([name, "-c", "echo ran"]), { PATH }), "ran\n", name);
    }
  } finally {
    Deno.removeSync(PATH, { recursive: true });
  }
});
