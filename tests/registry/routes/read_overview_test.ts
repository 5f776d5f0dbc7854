import assert from "node:assert/strict";
import { createRange } from "../../support/range.ts";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { seedRuns } from "../../support/seed.ts";

Deno.test("the overview orders trees by their most urgent run, and pages across its sections", async () => {
  await using sandbox = new Sandbox();
  const ids = createRange(8).map(() => crypto.randomUUID());
  const running = { local: undefined, backend: "api", state: { status: "running" } };
  const waiting = {
    ...running,
    activity: { state: "waiting", kind: "prompt", prompt: "?", source: "program", since: 1 },
  };
  const runs = [
    { name: "grandparent" },
    { name: "parent", parentId: ids[0], rootId: ids[0] },
    { name: "question", parentId: ids[1], rootId: ids[0], ...waiting },
    { name: "orphan", parentId: crypto.randomUUID(), ...waiting },
    { name: "launcher" },
    { name: "daemon", parentId: ids[4], rootId: ids[4], ...running },
    { name: "server", ...running },
    { name: "answered", activity: waiting.activity },
  ];
  seedRuns(sandbox.stateDirectory, runs.map((fields, index) => ({ id: ids[index], ...fields })));
  const registry = await startRegistry(sandbox);
  const readOverview = async (query) => {
    const reply = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/overview?${new URLSearchParams(query)}`);
    return { ...reply, names: reply.entries.map(({ session }) => session.run.name) };
  };

  const expectedNames = ["orphan", "grandparent", "server", "launcher", "answered"];
  const { names, counts, entries: [, { nested }] } = await readOverview({});
  assert.deepEqual([names, counts], [expectedNames, { waiting: 2, running: 2, failed: 0 }]);
  assert.deepEqual({ ...nested, sessions: nested.sessions.map(({ id }) => id) }, {
    sessions: [ids[2], ids[1]],
    total: 2,
    waiting: 1,
    failed: 0,
  });
  for (const start of [1, 2, 3, 4]) {
    const { anchor } = await readOverview({ offset: start, limit: 1 });
    for (const offset of [-9, -1, 0, 1, 9]) {
      const page = await readOverview({ anchor, offset, limit: 2 });
      const expectedOffset = start + offset < 5 ? Math.max(0, start + offset) : 3;
      assert.deepEqual(
        [page.offset, page.total, page.names],
        [expectedOffset, 5, expectedNames.slice(expectedOffset, expectedOffset + 2)],
      );
    }
  }
  for (
    const [query, expected] of [
      [{ status: "waiting" }, ["orphan", "question"]],
      [{ status: "running" }, ["server", "daemon"]],
      [{ status: "live" }, ["orphan", "question", "server", "daemon"]],
      [{ root: ids[0] }, ["question", "parent", "grandparent"]],
      [{ root: crypto.randomUUID() }, []],
      [{ q: "PARENT" }, ["parent", "grandparent"]],
    ]
  ) assert.deepEqual((await readOverview(query)).names, expected, JSON.stringify(query));
  assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}?status=waiting&all=1`)).total, 2);
  for (const query of ["anchor=x", "offset=1.5", "status=late"]) {
    assert.equal((await registry.requestJson("GET", `${SESSIONS_PATH}/overview?${query}`)).status, 400);
  }
});
