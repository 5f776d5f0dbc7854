import assert from "node:assert/strict";
import type { Run } from "../../../src/model/run.ts";
import { buildFilterCondition, LIVE_CONDITION } from "../../../src/store/state/run_query.ts";
import { RunTable } from "../../../src/store/state/run_table.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { assertRunLookup, createTestRun } from "../conformance.ts";
import { insertSupervisedRun } from "../supervised_run.ts";

const getIds = (runs: Pick<Run, "id">[]) => runs.map((run) => run.id);

Deno.test("RunTable finds runs by name and id prefix, within an org", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  await assertRunLookup(runs, (run) => runs.insert(run));
});

Deno.test("named queries reconcile runs whose supervisor has exited or whose lease has expired", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  const live = await insertSupervisedRun(sandbox, runs);
  const killed = await insertSupervisedRun(sandbox, runs);
  const finished = await insertSupervisedRun(sandbox, runs);
  const adoptable = await insertSupervisedRun(sandbox, runs, { backend: "docker" });
  const expired = createTestRun({ lease: { holder: "", ms: 1, renewedAt: 0 } });
  runs.insert(expired);
  const outcome = { status: "done", exitCode: 0, signal: null, reason: "exit", endedAt: Date.now() } as const;
  finished.lock.writeResult({ attempt: 1, outcome });
  for (const { releaseLock } of [killed, finished, adoptable]) releaseLock();

  const statuses = runs.listRunsMarkedLive().map((run) => run.state.status);
  assert.deepEqual(statuses, ["running", "lost", "done", "running", "lost"]);
  assert.deepEqual(getIds(runs.listRunsMarkedLive()), getIds([live, adoptable, expired]));
  assert.deepEqual(getIds(runs.listLiveRuns()), getIds([adoptable, live]));
  assert.deepEqual(getIds(runs.listLiveSupervisedRuns()).sort(), getIds([live, adoptable]).sort());
  assert.deepEqual(getIds(runs.listLiveSupervisedRuns(live.id)), [live.id]);
  assert.deepEqual(getIds(runs.listOrphanedRuns()), [adoptable.id]);
});

Deno.test("named queries select and order runs by creation time", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  const [first, second, third] = [10, 20, 30].map((createdAt) => createTestRun({ createdAt }));
  for (const run of [first, second, third]) runs.insert(run);
  assert.deepEqual(runs.listRunsCreatedUntil(20), [first, second]);
  assert.deepEqual(runs.listNewestRuns(2), [third, second]);
  assert.deepEqual(runs.listNewestRuns(Infinity), [third, second, first]);
  assert.deepEqual([runs.count(), runs.count({ org: first.org })], [3, 1]);
});

Deno.test("the condition derived from STATUSES.live matches the partial index runs_live", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  // SQLite rejects the query if the named index cannot serve it.
  assert.deepEqual(runs.database.queryRows(`SELECT id FROM runs INDEXED BY runs_live WHERE ${LIVE_CONDITION}`), []);
});

Deno.test("a group is selected with or without its index, which the first run of a group creates", async () => {
  await using sandbox = new Sandbox();
  using runs = RunTable.open(sandbox.stateDirectory);
  const filter = { group: 'a "b"', org: "org" }, { condition, parameters } = buildFilterCondition(filter);
  const groupRuns = [2, 1].map((createdAt) => createTestRun({ ...filter, createdAt }));
  const otherRuns = [{}, { group: "a" }, { labels: { group: filter.group } }, { ...filter, org: "other" }];
  for (const fields of otherRuns) runs.insert(createTestRun({ org: filter.org, ...fields }));
  for (const run of groupRuns) runs.insert(run);
  const sql = `EXPLAIN QUERY PLAN SELECT doc FROM runs WHERE ${condition} ORDER BY created_at DESC, id`;
  assert.match(runs.database.queryRows<{ detail: string }>(sql, ...parameters)[0].detail, /SEARCH .* runs_by_group/);
  assert.deepEqual(getIds(runs.listRuns({ ...filter, limit: 10 })), getIds(groupRuns));
  runs.database.executeStatement("DROP INDEX runs_by_group");
  assert.deepEqual(getIds(runs.listRuns({ ...filter, limit: 10 })), getIds(groupRuns));
});
