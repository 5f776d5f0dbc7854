// Replays the output of real programs in tmux, whose history and screen are the reference for the renderer.
import assert from "node:assert/strict";
import { readText } from "../../../src/control/text/read_text.ts";
import { createControlFixture } from "../../control/fixture.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { DEADLINE_MS as timeoutMs, waitUntil } from "../../support/wait.ts";

interface ProgramCase {
  script: string;
  /** Each input is typed once the pattern before it has been shown. */
  inputs?: [pattern: RegExp, text: string][];
  /** The comparison uses the output up to this match, while a full-screen program still has its screen. */
  lastPattern?: RegExp;
}

const LONG_WORD = "0123456789".repeat(10);

const PROGRAM_CASES: Record<string, ProgramCase> = {
  git: {
    script: `git init -q source; cd source; for i in $(seq 150); do echo $i >f$i; done; git add .
      git -c user.name=n -c user.email=n@example.test commit -qm first; git clone --progress --no-local . ../copy
      git --no-pager show --color --stat`,
  },
  bash: {
    script: "PS1='bash> ' exec bash --norc",
    inputs: [[/bash> /, `echo 語 ${LONG_WORD}\x01\x06\x06\x06\x06 x\r`], [/^x 語 \d+\nbash> /m, "\x10\x17done\r"]],
    lastPattern: /^x 語 done\nbash> /m,
  },
  zsh: {
    script: "PS1='zsh> ' RPS1=right exec zsh -f",
    inputs: [[/zsh> /, "printf x\r"]],
    lastPattern: /^x.\nzsh> +right/m,
  },
  node: {
    script: "NODE_REPL_HISTORY= exec node",
    inputs: [[/^> /m, "Array(60).fill(Math.PI)\r"]],
    lastPattern: /^\]\n> /m,
  },
  "node --test": {
    script: `echo 'for (let i = 0; i < 40; i++) require("node:test")("case " + i, () => {})' >a.test.cjs; node --test`,
  },
  vim: {
    script: "seq 100 >file; exec vim -u NONE -N -n -i NONE file",
    inputs: [[/^23$/m, `30jddO${LONG_WORD}\x1b\x05\x05\x19:echo 'fini' . 'shed'\r`]],
    lastPattern: /finished/,
  },
  less: { script: "seq 100 >file; exec less file", inputs: [[/^23$/m, "jjjkG"]], lastPattern: /\(END\)/ },
};

function normalizeText(text: string) {
  return text.replace(/ +$/gm, "").trim();
}

for (const [name, { script, inputs = [], lastPattern }] of Object.entries(PROGRAM_CASES)) {
  Deno.test(`${name} reads as in tmux`, requirePrograms("tmux", name.split(" ")[0]), async () => {
    await using fixture = await createControlFixture("local");
    const { sandbox, local } = fixture, env = { TERM: "xterm-256color", LC_ALL: "C.UTF-8" };
    const run = await local.getRun(await local.startRun({ argv: [script], env }));
    for (const [pattern, text] of inputs) {
      assert.equal((await run.waitUntil({ pattern, timeoutMs })).condition, "pattern");
      await run.sendInput({ text, appendEnter: false });
    }
    assert.equal(
      (await run.waitUntil({ pattern: lastPattern, timeoutMs })).condition,
      lastPattern ? "pattern" : "exit",
    );
    const snapshot = await run.reloadRun(), { logPath, logBytes } = snapshot.report;
    const runTmux = (...args) => sandbox.runCliOrThrow(["-u", "-f", "/dev/null", ...args], { program: ["tmux"], env });
    const replay = `stty raw -echo; head -c ${logBytes} '${logPath}'; printf '\\033]2;replayed\\007'; exec sleep 600`;
    await runTmux("set", "-g", "status", "off", ";", "new", "-d", "-x", "80", "-y", "24", replay);
    await waitUntil("the replay", async () => await runTmux("display", "-p", "#{pane_title}") === "replayed");
    const isFullScreen = await runTmux("display", "-p", "#{alternate_on}") === "1";
    const expected = await runTmux("capture-pane", "-p", ...isFullScreen ? [] : ["-J", "-S", "-"]);
    assert.equal(normalizeText((await readText(snapshot)).output), normalizeText(expected));
  });
}
