import assert from "node:assert/strict";
import { createControlFixture } from "./fixture.ts";

Deno.test("a name selects the owner's live run, not a newer one that has ended or belongs to an org", async () => {
  await using fixture = await createControlFixture("remote");
  const { local, client, registry } = fixture;
  const acme = { token: await registry!.createToken("--org", "acme") }, fields = { run: { name: "build" } };
  // Another org's live run does not reserve the name, at launch or at resume.
  const orgRunId = await registry!.registerRun(fields, acme);
  const id = await local.startRun({ name: "build", argv: ["sleep", "600"] });
  await (await local.getRun("build")).stopRun();
  await (await local.getRun("build")).resumeRun();
  await assert.rejects(local.startRun({ name: "build", argv: ["true"] }), { message: new RegExp(`taken .* ${id}`) });

  await registry!.registerRun(fields, acme);
  await registry!.registerRun({ run: { name: id.slice(0, 8) } }, acme);
  await registry!.registerRun({ ...fields, status: "done" });
  for (const runClient of [local, client]) {
    for (const reference of ["build", id.slice(0, 8)]) assert.equal((await runClient.getRun(reference)).report.id, id);
  }
  assert.partialDeepStrictEqual(await (await client.getRun("build")).stopRun(), { id, status: "stopped" });
  assert.equal((await local.getRun(orgRunId)).report.status, "running");
});
