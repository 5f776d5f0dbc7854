// The CLI, run as a JSR package and from a checkout.
import assert from "node:assert/strict";
import { Sandbox } from "../support/sandbox.ts";
import { BUILD_ENV, BUILD_OPTIONS, REPOSITORY_ROOT, runSmokeTest } from "./support.ts";

const DENO_OPTIONS = { ...BUILD_OPTIONS, program: [Deno.execPath()] };

Deno.test("the staged package", async (t) => {
  await using sandbox = new Sandbox();
  const compileArgs = [
    "task",
    "--quiet",
    "--cwd",
    REPOSITORY_ROOT,
    "--config",
    `${REPOSITORY_ROOT}deno.json`,
    "compile",
    "--out",
    `${sandbox.directory}/dist`,
  ];
  Deno.mkdirSync(`${sandbox.directory}/project`);
  Deno.writeTextFileSync(
    `${sandbox.directory}/project/deno.json`,
    '{"imports":{"@stricli/core":"./missing.ts"},"lock":false}',
  );
  Deno.writeTextFileSync(
    `${sandbox.directory}/project/package.json`,
    '{"type":"commonjs","dependencies":{"no-such-package":"1"}}',
  );
  const getProjectOptions = (entry: string) => ({
    program: [Deno.execPath(), "run", "-qA", entry],
    cwd: `${sandbox.directory}/project`,
  });

  await t.step("is accepted by deno compile", async () => {
    await sandbox.runCliOrThrow(compileArgs, { ...DENO_OPTIONS, env: { ...BUILD_ENV, DENORT_BIN: Deno.execPath() } });
    assert(
      Deno.statSync(`${sandbox.directory}/dist/runwatch`).size >
        Deno.statSync(Deno.execPath()).size,
    );
  });

  await t.step("suggests --offline when the runtime cannot be downloaded", async () => {
    const closedListener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    closedListener.close();
    const env = {
      ...BUILD_ENV,
      HTTPS_PROXY: `http://127.0.0.1:${closedListener.addr.port}`,
      https_proxy: "",
      NO_PROXY: "",
      no_proxy: "",
    };
    const { code, stderr } = await sandbox.runCli([...compileArgs, "--target", "x86_64-pc-windows-msvc"], {
      ...DENO_OPTIONS,
      env,
    });
    assert.equal(code, 1);
    assert.match(stderr, /--offline/);
  });

  await t.step("passes the publish dry run with all its files, and contains no path of the checkout", async () => {
    const { code, stderr } = await sandbox.runCli(["publish", "--dry-run"], {
      ...DENO_OPTIONS,
      cwd: `${sandbox.directory}/dist/cli`,
    });
    assert.equal(code, 0, stderr);
    for (const { name } of Deno.readDirSync(`${sandbox.directory}/dist/cli`)) {
      assert(stderr.includes(`/dist/cli/${name} (`), name);
      assert(!Deno.readTextFileSync(`${sandbox.directory}/dist/cli/${name}`).includes(REPOSITORY_ROOT), name);
    }
  });

  await t.step("keeps a `using` variable that is read once", () => {
    assert.match(
      Deno.readTextFileSync(`${sandbox.directory}/dist/cli/query_supervisor.js`),
      /using ([\w$]+) ?= ?new [^;]+;\s*yield\* ?\1\.readRange\(/,
    );
  });

  await t.step(
    "works from an unrelated project",
    () => runSmokeTest(sandbox, getProjectOptions(`${sandbox.directory}/dist/cli/cli.js`)),
  );

  await t.step("works as an npm package, through npx and as an installed bin", async () => {
    const cwd = `${sandbox.directory}/empty`;
    Deno.mkdirSync(cwd);
    const npmOptions = { ...BUILD_OPTIONS, program: ["npm"], cwd };
    const tarball = await sandbox.runCliOrThrow(["pack", "--silent", `${sandbox.directory}/dist/npm`], npmOptions);
    Deno.writeTextFileSync(`${cwd}/package.json`, "{}");
    await sandbox.runCliOrThrow(["install", "--prefer-offline", "--ignore-scripts", `./${tarball}`], npmOptions);
    await runSmokeTest(sandbox, { program: [`${cwd}/node_modules/.bin/runwatch`], cwd });
    const { stdout } = await sandbox.runCli([
      "-c",
      'echo "$0" | npx --no runwatch mcp',
      JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "initialize",
        params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } },
      }),
    ], { program: ["sh"], env: { PATH: BUILD_ENV.PATH }, cwd });
    assert.equal(JSON.parse(stdout).result.serverInfo.name, "runwatch");
  });

  await t.step("works from a URL", async () => {
    const headers = { "Content-Type": "text/javascript" };
    await using server = Deno.serve(
      { hostname: "127.0.0.1", port: 0, onListen() {} },
      ({ url }) =>
        new Response(Deno.readFileSync(`${sandbox.directory}/dist/cli${new URL(url).pathname}`), { headers }),
    );
    await runSmokeTest(sandbox, {
      ...getProjectOptions(`http://127.0.0.1:${server.addr.port}/cli.js`),
      env: { DENO_DIR: `${sandbox.directory}/deno` },
    });
  });

  await t.step(
    "works from the checkout, with an unrelated project as cwd",
    () => runSmokeTest(sandbox, { ...getProjectOptions(`${REPOSITORY_ROOT}cli.ts`), env: BUILD_ENV }),
  );
});
