import assert from "node:assert/strict";
import { createControlFixture, readText } from "./fixture.ts";

/** Starts a raw-mode program that prints `setup`, then each read as JSON on a line, until it reads `q`. */
async function startReadLogger({ local }, setup = "", delayMs = 0) {
  const script = `process.stdin.setRawMode(true); console.log(${JSON.stringify(setup)} + "ready");
    setTimeout(() => process.stdin.on("data", (data) => data == "q" ? process.exit() : console.log(JSON.stringify(String(data)))), ${delayMs})`;
  const run = await local.getRun(await local.startRun({ argv: ["node", "-e", script] }));
  await run.waitUntil({ pattern: /ready/ });
  return run;
}

async function listReads(run) {
  const text = await readText(run.readOutput({ follow: true }));
  return text.split("\r\n").slice(1, -1).map((line) => JSON.parse(line));
}

Deno.test("Enter and each key arrive in reads of their own, encoded for the program's keyboard mode", async () => {
  await using fixture = await createControlFixture("local");
  const keys = ["Enter", "Up", "Escape", "Ctrl+C", "shift-tab", "F5", "q"];
  const cases = [
    ["", ["a\nb", "\r", "\x1b[A", "\x1b", "\x03", "\x1b[Z", "\x1b[15~"]],
    ["\x1b[?1h\x1b[?2004h", ["\x1b[200~a\rb\x1b[201~", "\r", "\x1bOA", "\x1b", "\x03", "\x1b[Z", "\x1b[15~"]],
    ["\x1b[>1u", ["a\nb", "\r", "\x1b[A", "\x1b[27u", "\x1b[99;5u", "\x1b[9;2u", "\x1b[15~"]],
    ["\x1b[>4;2m", ["a\nb", "\r", "\x1b[A", "\x1b", "\x1b[27;5;99~", "\x1b[Z", "\x1b[15~"]],
  ] as const;
  for (const [setup, expectedReads] of cases) {
    const run = await startReadLogger(fixture, setup);
    await run.sendInput({ text: "a\r\nb", keys });
    assert.deepEqual(await listReads(run), expectedReads);
  }
});

Deno.test("type-ahead for a busy program keeps Enter in a read of its own", async () => {
  await using fixture = await createControlFixture("local");
  const run = await startReadLogger(fixture, "", 700);
  await run.sendInput({ text: "early", keys: ["enter", "q"] });
  assert.deepEqual(await listReads(run), ["early", "\r"]);
});

Deno.test("lines past the canonical limit arrive whole, in one request or several", async () => {
  await using fixture = await createControlFixture("local");
  const { local, sandbox } = fixture,
    lines = [4093, 4094, 4095, 4096, 6000, 100_000].map((length) => "é".padEnd(length - 1, "x"));
  const run = await local.getRun(await local.startRun({ argv: ["cat > received"] }));
  await run.sendInput({ text: lines.join("\n") });
  for (let count = 0; count < 4; count++) await run.sendInput({ text: "y".repeat(1500), appendEnter: false });
  await run.sendInput({ keys: ["Enter", "^D"] });
  assert.equal((await run.waitForExit()).report.exitCode, 0);
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/received`), `${lines.join("\n")}\n${"y".repeat(6000)}\n`);
});

Deno.test("input that the command does not read times out with the cause, and an interrupt still arrives", async () => {
  await using fixture = await createControlFixture("local");
  const { local } = fixture, run = await local.getRun(await local.startRun({ argv: ["sleep", "600"] }));
  const error = { kind: "refused", message: /has not read its input for 100ms/ };
  await assert.rejects(run.sendInput({ text: "line\n".repeat(50_000), stallTimeoutMs: 100 }), error);
  await assert.rejects(run.sendInput({ text: "x".repeat(6000), stallTimeoutMs: 100 }), error);
  await assert.rejects(run.sendInput({ keys: ["ctrl-nothing"] }), { kind: "usage", message: /is not a key/ });
  await assert.rejects(run.sendInput({ text: "y", questionSince: 1 }), { message: /no longer waiting/ });
  await run.sendInput({ keys: ["ctrl-c"] });
  assert.equal((await run.waitForExit()).report.signal, "SIGINT");
});
