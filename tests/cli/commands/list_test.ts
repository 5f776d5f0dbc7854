import assert from "node:assert/strict";
import { Sandbox } from "../../support/sandbox.ts";
import { seedRuns } from "../../support/seed.ts";
import { TestTerminal } from "../../support/terminal.ts";

Deno.test("list prints the newest 50 runs and the count of omitted runs", async () => {
  await using sandbox = new Sandbox();
  assert.match(await sandbox.runCliOrThrow(["list"]), /runwatch run -d/);
  seedRuns(sandbox.stateDirectory, Array.from({ length: 60 }, (_, index) => ({ name: `n${index}` })));
  const liveId = await sandbox.startRun(["sleep 600"]);
  const lines = (await sandbox.runCliOrThrow(["list"])).split("\n");
  assert.equal(lines.length, 52);
  assert.match(lines[2], /n59 +done +0 +pty +\dm ago +1s +make -j8 target-59$/);
  assert.match(lines[51], /^11 more/);
  const listAsJson = async (...args: string[]) => JSON.parse(await sandbox.runCliOrThrow(["list", "--json", ...args]));
  assert.deepEqual((await listAsJson("--limit", "2")).runs[1], await sandbox.getStatus("n59"));
  assert.equal((await listAsJson("--all")).runs.length, 61);
  assert.partialDeepStrictEqual(await listAsJson("--running"), { total: 1, runs: [{ id: liveId }] });
  assert.match(
    await sandbox.runCliOrThrow(["list", "--output-format", "links-notation"]),
    /^runs\n {2}total 61\n {2}records\n/,
  );
});

Deno.test("list fits aligned columns to the terminal width, in colour unless NO_COLOR is set", async () => {
  await using sandbox = new Sandbox();
  seedRuns(sandbox.stateDirectory, [{ name: "構築".repeat(20), command: "x".repeat(300) }, { name: "short" }]);
  for (const cols of [120, 80, 40]) {
    const terminal = new TestTerminal(sandbox, ["list"], { cols });
    await terminal.waitForExit();
    assert.equal(terminal.getScreenText().split("\n").length, 3);
    const statusColumn = terminal.getScreenText().indexOf("STATUS");
    for (const row of [1, 2]) {
      const cell = terminal.xterm.buffer.active.getLine(row)!.getCell(statusColumn)!;
      assert.deepEqual([cell.getChars(), cell.getFgColor()], ["d", 2]);
    }
  }
  const plain = new TestTerminal(sandbox, ["list"], { env: { NO_COLOR: "1" } });
  await plain.waitForExit();
  assert.doesNotMatch(plain.rawOutput, /\[[\d;]*m/);
});
