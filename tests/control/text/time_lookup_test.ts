import assert from "node:assert/strict";
import { openRunClient } from "../../../src/control/open_run_client.ts";
import { renderLog } from "../../../src/control/text/render_log.ts";
import { TimeLookup } from "../../../src/control/text/time_lookup.ts";
import { LogFileWriter } from "../../../src/store/state/log_file_writer.ts";
import { readIndexedTimeMarks, TimeIndexWriter } from "../../../src/store/state/time_index.ts";
import { toBytes } from "../../../src/text/bytes.ts";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { createControlFixture } from "../fixture.ts";

async function readLineTimes(run) {
  const lookup = new TimeLookup((offset) => run.readTimeMarks(offset)), lines = [];
  for await (const batch of renderLog(run)) lines.push(...batch.toLines());
  return { lines, times: await lookup.getLineTimes(lines.map(({ endOffset }) => endOffset)) };
}

Deno.test("a line has the same time locally, on the registry it is forwarded to, and in events", async () => {
  await using fixture = await createControlFixture("remote");
  await using server = new Sandbox();
  const { sandbox, local, client, registry } = fixture, otherRegistry = await startRegistry(server);
  const env = { RUNWATCH_URL: otherRegistry.url, RUNWATCH_TOKEN: otherRegistry.token };
  // Each line is printed only after the previous one is in the log.
  const script = `for i in 1 2 3; do date +%s%3N; until [ "$(wc -l <state/runs/$RUNWATCH_RUN_ID/output.log)" -ge $i ]
    do sleep 0.01; done; sleep 0.5; done`;
  const id = await sandbox.startRun([script], { env });
  await sandbox.runCliOrThrow(["wait", id], { env });
  const { lines, times } = await readLineTimes(await local.getRun(id));
  assert.equal(lines.length, 3);
  lines.forEach(({ text }, index) => {
    assert(times[index] >= Number(text) && times[index] < Number(lines[index + 1]?.text ?? Date.now()));
  });
  const context = { stateDirectory: server.env.RUNWATCH_HOME, workingDirectory: "/" };
  using forwardedClient = await openRunClient({ ...context, environment: env });
  using serverClient = await openRunClient({ ...context, environment: {} });
  for (const reader of [client, forwardedClient, serverClient]) {
    assert.deepEqual((await readLineTimes(await reader.getRun(id))).times, times);
  }
  const { events } = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}/events`);
  assert.deepEqual(
    events.filter(({ kind }) => kind === "log").map(({ createdAt }) => Date.parse(createdAt)),
    times.map((time) => time - time % 1000),
  );
});

Deno.test("the time index pages, has no time for earlier output, and drops the marks of discarded output", async () => {
  await using sandbox = new Sandbox();
  const { directory } = sandbox, line = toBytes("123456789\n"), startTime = Date.UTC(2027, 0, 1), lineCount = 30_000;
  using log = new LogFileWriter(directory, 40_000);
  using index = new TimeIndexWriter(directory);
  log.write(line);
  for (let count = 1; count < lineCount; count++) {
    index.recordWrite(log.offset, startTime + 100 * count);
    log.write(line);
  }
  assert(Deno.statSync(`${directory}/times`).size < 12 * lineCount / 3);
  const lookup = new TimeLookup((offset) => Promise.resolve(readIndexedTimeMarks(directory, offset)));
  const counts = [0, 1, 999, lineCount - 1400, lineCount - 1, 2];
  assert.deepEqual(
    await lookup.getLineTimes(counts.map((count) => 10 * (count + 1))),
    counts.map((count) => count ? startTime + 100 * count : null),
  );
});
