import assert from "node:assert/strict";
import { SESSIONS_PATH, startRegistry } from "../../support/registry.ts";
import { Sandbox } from "../../support/sandbox.ts";

const getIds = (sessions: { id: string }[]) => sessions.map(({ id }) => id);

Deno.test("sessions", async (t) => {
  await using sandbox = new Sandbox();
  const registry = await startRegistry(sandbox);
  const patchRun = (id: string, body: unknown) => registry.requestJson("PATCH", `${SESSIONS_PATH}/${id}`, body);

  await t.step("Hanzo chat's requests work under both prefixes", async () => {
    for (const prefix of ["/agents/sessions", "/agent/sessions/"]) {
      const requestBody = {
        agent: " hanzo-chat ",
        title: "print(1)\ud83d",
        status: "running",
        host: "m_1",
        unknown: 1,
      };
      const { status, body } = await registry.requestJson("POST", prefix, requestBody);
      assert.equal(status, 201);
      assert.match(body.id, /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
      assert.match(body.createdAt, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
      assert.partialDeepStrictEqual(body, {
        agent: "hanzo-chat",
        title: "print(1)\ufffd",
        host: "m_1",
        status: "running",
        rootSessionId: body.id,
        events: 0,
        children: 0,
        progress: { phase: "unknown", estimated: false },
      });
      const finishedSession = await registry.requestOrThrow("PATCH", `${prefix.replace(/\/$/, "")}/${body.id}`, {
        status: "done",
      });
      assert.deepEqual(finishedSession.progress, {
        pct: 100,
        phase: "done",
        at: finishedSession.endedAt,
        estimated: false,
      });
      assert.equal((await sandbox.getStatus(body.id)).status, "done");
    }
  });

  await t.step("an invalid register request returns 400 with the cause", async () => {
    for (
      const [fields, error] of [
        [{ agent: " " }, "agent is required"],
        [{ agent: undefined }, "agent is required"],
        [{ title: "é".repeat(257) }, "title too long"],
        [{ title: 7 }, "title must be a string"],
        [{ status: "Done" }, "status must be running|paused|done|error|stopped"],
        [{ parentSessionId: crypto.randomUUID() }, "parentSessionId not found in this org"],
        [{ terminal: "http://a" }, "terminal url must be https"],
        [{ target: "t" }, "target not found in this org"],
        [{ published: true }, "published requires a project"],
        [{ id: "../x" }, "id must be a UUID"],
      ] as const
    ) {
      const { status, body } = await registry.requestJson("POST", SESSIONS_PATH, { agent: "a", ...fields });
      assert.deepEqual([status, body.error, body.detail], [400, error, error]);
    }
  });

  await t.step("a credential in a title is not stored", async () => {
    const id = await registry.registerRun({ title: `key = "ghp_${"a1".repeat(18)}"; task-runner` });
    assert.equal(
      (await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`)).title,
      'key = "[masked]"; task-runner',
    );
  });

  await t.step("an outcome is final, and labels remain editable", async () => {
    const id = await registry.registerRun({ title: "one", cwd: "/a" });
    assert.equal((await patchRun(id, { status: "paused", title: null })).body.title, "one");
    assert.equal((await patchRun(id, { status: "" })).status, 400);
    const { body: { endedAt, error } } = await patchRun(id, { status: "error", error: "it broke" });
    assert.equal(error, "it broke");
    const conflictReply = await patchRun(id, { status: "done", title: "two" });
    assert.deepEqual([conflictReply.status, conflictReply.body.error], [409, "session is error; cannot change status"]);
    assert.partialDeepStrictEqual((await patchRun(id, { status: "error" })).body, { endedAt, title: "one" });
    const { body } = await patchRun(id, { title: "", cwd: "/b" });
    assert.deepEqual([body.title, body.cwd], [undefined, "/b"]);
  });

  await t.step("a later PATCH adds a message to an error outcome, but does not replace it", async () => {
    const id = await registry.registerRun({ status: "error" });
    assert.equal((await patchRun(id, { error: "first" })).body.error, "first");
    assert.equal((await patchRun(id, { status: "error", error: "second" })).body.error, "first");
  });

  await t.step("concurrent PATCH requests store exactly one final status", async () => {
    const id = await registry.registerRun();
    const requestedStatuses = Array.from({ length: 30 }, (_, index) => ["done", "error", "stopped"][index % 3]);
    const replies = await Promise.all(requestedStatuses.map((status) => patchRun(id, { status })));
    const { status } = await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${id}`);
    assert.deepEqual(
      replies.map((reply) => reply.status),
      requestedStatuses.map((requestedStatus) => requestedStatus === status ? 200 : 409),
    );
  });

  await t.step("a proposed id creates one run, and never returns the run of another lease holder", async () => {
    const id = crypto.randomUUID(),
      firstRequest = { id, lease: { holder: "a" } },
      secondRequest = { id, lease: { holder: "b" } };
    assert.deepEqual(await Promise.all([registry.registerRun(firstRequest), registry.registerRun(firstRequest)]), [
      id,
      id,
    ]);
    const alternateId = await registry.registerRun(secondRequest);
    assert.notEqual(alternateId, id);
    assert.equal(await registry.registerRun(secondRequest), alternateId);
  });

  await t.step("the list route filters and paginates", async () => {
    const token = await registry.createToken("--org", "lists");
    const listSessions = (query: string) =>
      registry.requestOrThrow("GET", `${SESSIONS_PATH}?${query}`, undefined, { token });
    const createdIds = [];
    for (let index = 0; index < 7; index++) {
      const fields = { project: `p${index % 2}`, title: `Job ${index}%`, status: index < 2 ? "done" : "running" };
      createdIds.push(await registry.registerRun(fields, { token }));
    }
    const childId = await registry.registerRun({ parentSessionId: createdIds[0], run: { name: "kid" } }, { token });
    await registry.appendLog(childId, "first\n\x1b[1m10%\r20%\x1b[0m\n\n", { token });

    const listedSessions = [];
    for (let page = await listSessions("limit=3");; page = await listSessions(`limit=3&after=${page.next}`)) {
      assert.equal(page.total, 7);
      listedSessions.push(...page.sessions);
      if (!page.next) break;
      assert(listedSessions.length < 7, "The last page has a next cursor");
    }
    assert.deepEqual(getIds(listedSessions).sort(), createdIds.toSorted());
    const startTimes = listedSessions.map(({ run }) => run.startedAt);
    assert.deepEqual(startTimes, startTimes.toSorted().reverse());

    for (
      const [query, expected] of Object.entries({
        "status=done": createdIds.slice(0, 2),
        "status=live&project=p1": [createdIds[3], createdIds[5]],
        "q=job+4%25": [createdIds[4]],
        [`prefix=${createdIds[6].slice(0, 13).toUpperCase()}`]: [createdIds[6]],
        "all=1&name=kid": [childId],
        "all=1&limit=nonsense": [...createdIds, childId],
        [`root=${createdIds[0]}`]: [createdIds[0], childId],
        [`parent=${createdIds[0]}`]: [childId],
        "root=unknown": [],
      })
    ) assert.deepEqual(getIds((await listSessions(query)).sessions).sort(), expected.toSorted(), query);

    const [listItem] = (await listSessions(`parent=${createdIds[0]}`)).sessions;
    assert.partialDeepStrictEqual(listItem, { lastEvent: { seq: 1, kind: "log" }, run: { lastLine: "20%" } });
    for (const query of ["status=nope", "after=nope"]) {
      assert.equal((await registry.requestJson("GET", `${SESSIONS_PATH}?${query}`)).status, 400);
    }
  });

  await t.step("a subtree can be read and deleted from any node", async () => {
    const rootId = await registry.registerRun();
    const childId = await registry.registerRun({ parentSessionId: rootId });
    const leafId = await registry.registerRun({ parentSessionId: childId });
    assert.partialDeepStrictEqual(await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${childId}/tree`), {
      session: { id: childId, rootSessionId: rootId, children: 1 },
      children: [{ session: { id: leafId, parentSessionId: childId, rootSessionId: rootId }, children: null }],
    });
    assert.deepEqual(getIds((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${rootId}`)).childSessions), [
      childId,
    ]);

    assert.deepEqual(await registry.requestOrThrow("DELETE", `${SESSIONS_PATH}/${childId}`), {
      deleted: true,
      id: childId,
    });
    for (const id of [childId, leafId]) {
      assert.equal((await registry.requestJson("GET", `${SESSIONS_PATH}/${id}`)).body.error, "session not found");
      assert.throws(() => Deno.statSync(`${sandbox.stateDirectory}/runs/${id}`), Deno.errors.NotFound);
    }
    assert.equal((await registry.requestOrThrow("GET", `${SESSIONS_PATH}/${rootId}/tree`)).children, null);
  });

  assert.equal(registry.process.stderr.text, "");
});
