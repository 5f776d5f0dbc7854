import assert from "node:assert/strict";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { regroupChunks } from "../../scripts/build/regroup.ts";

Deno.test("minified code still disposes of a resource that it reads once", async () => {
  using directory = mkdtempDisposableSync(`${tmpdir()}/rw-`);
  const { path } = directory;
  Deno.writeTextFileSync(
    `${path}/cli.js`,
    `function readOnce() { using longName = { [Symbol.dispose]: () => console.log("disposed") }; return longName.x; }
    readOnce();`,
  );
  await regroupChunks(path, `${path}/output`, {});
  assert.doesNotMatch(Deno.readTextFileSync(`${path}/output/cli.js`), /longName/);
  const { stdout } = await new Deno.Command(Deno.execPath(), { args: [`${path}/output/cli.js`] }).output();
  assert.equal(new TextDecoder().decode(stdout), "disposed\n");
});

Deno.test("the build fails if an entry module is missing from the bundle", async () => {
  using directory = mkdtempDisposableSync(`${tmpdir()}/rw-`);
  const { path } = directory;
  Deno.writeTextFileSync(`${path}/cli.js`, 'await import("./status-AB12.js");');
  Deno.writeTextFileSync(`${path}/status-AB12.js`, 'console.log("status");');
  await regroupChunks(path, `${path}/output`, { query: ["status"] });
  assert.match(Deno.readTextFileSync(`${path}/output/query.js`), /"status"/);
  await assert.rejects(regroupChunks(path, `${path}/output`, { query: ["renamed"] }), /module is called "renamed"/);
});
