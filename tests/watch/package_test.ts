// Tests the library under Node, installed by npm in empty directories outside the checkout.
import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { requirePrograms } from "../support/require_programs.ts";
import { BROWSER_TEST_OPTIONS } from "../web/browser.ts";
import { checkAiSdkExample } from "./ai_sdk_example.ts";
import { testCases } from "./behaviour/suite.ts";
import { checkExampleServer, checkGuideExamples, listGuideExamples } from "./examples.ts";
import { ROOT, runCommandOrThrow, useSharedRegistry } from "./fixtures.ts";

const registry = useSharedRegistry();
const requiresNode = requirePrograms("node", "npm", "git");
const directory = Deno.makeTempDirSync({ prefix: "rw-package-" });
/** The project that has the git URL installed, and then the dependencies of the AI SDK example. */
const cwd = `${directory}/project`;
const NPM_INSTALL_ARGV = ["npm", "install", "--prefer-offline", "--engine-strict", "--no-audit", "--no-fund"];
const TSC_ARGV = [
  `${cwd}/node_modules/.bin/tsc`,
  "--ignoreConfig",
  "--noEmit",
  "--strict",
  "--module",
  "nodenext",
  "--target",
  "esnext",
  "--types",
  "node",
];
const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));
/** For an installation, which downloads and builds, and for the whole behaviour suite. */
const LONG_DEADLINE_MS = 600_000;
let installedPackages: string[];

/** Installs `specifier` in the new project `projectDirectory`, and returns the paths of all installed packages. */
async function installInNewProject(projectDirectory: string, specifier: string) {
  Deno.mkdirSync(projectDirectory);
  Deno.writeTextFileSync(`${projectDirectory}/package.json`, "{}");
  await runCommandOrThrow([...NPM_INSTALL_ARGV, specifier], { cwd: projectDirectory, deadlineMs: LONG_DEADLINE_MS });
  return Object.keys(readJson(`${projectDirectory}/package-lock.json`).packages).filter(Boolean);
}

Deno.test.beforeAll(async () => {
  if (requiresNode.ignore) return;
  // The repository is a copy of the working tree, so that uncommitted changes are tested.
  const repository = `${directory}/repository`;
  for (const path of (await runCommandOrThrow(["git", "ls-files", "-coz", "--exclude-standard"])).split("\0")) {
    if (path && existsSync(ROOT + path)) {
      cpSync(ROOT + path, `${repository}/${path}`);
    }
  }
  const commitScript =
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.test commit -qm test";
  await runCommandOrThrow(["sh", "-c", commitScript], { cwd: repository });
  installedPackages = await installInNewProject(cwd, `git+file://${repository}`);
  const { dependencies } = readJson(`${cwd}/package.json`),
    manifest = readJson(`${ROOT}docs/examples/ai_sdk_chat/package.json`);
  cpSync(`${ROOT}docs/examples/ai_sdk_chat`, cwd, { recursive: true });
  Object.assign(manifest.dependencies, dependencies);
  Deno.writeTextFileSync(`${cwd}/package.json`, JSON.stringify(manifest));
  await runCommandOrThrow([...NPM_INSTALL_ARGV, "--ignore-scripts"], { cwd, deadlineMs: LONG_DEADLINE_MS });
});

Deno.test.afterAll(() => Deno.remove(directory, { recursive: true }));

/** Asserts that the main and the Node export load in `projectDirectory`, by import and by require. */
async function assertExportsLoad(projectDirectory: string) {
  const expectedNames = [await import("../../mod.ts"), await import("../../node.ts")].flatMap(Object.keys).join();
  for (const load of ["require", "await import"]) {
    const modules = `[${load}("@runwatch/runwatch"), ${load}("@runwatch/runwatch/node")]`;
    const script = `(async () => console.log(${modules}.flatMap(Object.keys).join()))()`;
    assert.equal(await runCommandOrThrow(["node", "--eval", script], { cwd: projectDirectory }), `${expectedNames}\n`);
  }
}

Deno.test(
  "the git URL installs with only eventsource-parser, and each export loads on a server",
  requiresNode,
  async () => {
    assert.deepEqual(installedPackages, ["node_modules/@runwatch/runwatch", "node_modules/eventsource-parser"]);
    await assertExportsLoad(cwd);
    const script = 'require("@runwatch/runwatch/element"); console.log(typeof customElements)';
    assert.equal(await runCommandOrThrow(["node", "--eval", script], { cwd }), "undefined\n");
    const [manifest, config] = [readJson(`${ROOT}package.json`), readJson(`${ROOT}deno.json`)];
    assert.equal(manifest.version, config.version);
    assert(
      manifest.scripts.prepare.includes(
        `deno@${/DENO_VERSION=(.*)/.exec(readFileSync(`${ROOT}scripts/setup.sh`, "utf8"))![1]} `,
      ),
    );
    // A bundle for browsers fails on a Node import.
    const esbuildArgv = [`${cwd}/node_modules/.bin/esbuild`, "--bundle", "--format=esm"];
    assert.doesNotMatch(
      await runCommandOrThrow(esbuildArgv, { cwd, input: 'export * from "@runwatch/runwatch"' }),
      /xterm\.js|xterm-/,
    );
  },
);

Deno.test("deno pack prints no warning, and its tarball installs with types", requiresNode, async () => {
  const projectDirectory = `${directory}/tarball`,
    tarball = `${directory}/runwatch.tgz`;
  const output = await runCommandOrThrow([
    "sh",
    "-c",
    '"$0" pack --allow-dirty --output "$1" 2>&1',
    Deno.execPath(),
    tarball,
  ]);
  assert.doesNotMatch(output, /Could not|warning/i, `Run scripts/build/write_type_index.ts, because of:\n${output}`);
  assert.deepEqual(await installInNewProject(projectDirectory, tarball), installedPackages);
  await assertExportsLoad(projectDirectory);
  Deno.writeTextFileSync(`${projectDirectory}/first.mts`, listGuideExamples()[0]);
  await runCommandOrThrow([...TSC_ARGV, "--typeRoots", `${cwd}/node_modules/@types`, "first.mts"], {
    cwd: projectDirectory,
  });
});

Deno.test("the package's types accept valid code and reject invalid code", requiresNode, async () => {
  const source = `
    import { createRelay, createWatch, follow, RegistryError } from "@runwatch/runwatch";
    import { runCommand } from "@runwatch/runwatch/node";
    import type { ServerResponse } from "node:http";
    export async function main(baseUrl: string, token: string, res: ServerResponse) {
      const watch = createWatch({ baseUrl, token, res, logger: console, secrets: process.env });
      await using run = await watch("box", { id: "a", turn: 1 });
      await new Blob([]).stream().pipeTo(run.writable);
      (await runCommand(run, ["ls"] as const, { env: process.env })).exitCode.toFixed();
      // @ts-expect-error
      await run.done("finished");
      // @ts-expect-error
      createWatch({ token });
      for await (const update of follow({ baseUrl, token, session: run.session })) {
        if (update.type === "status") update.run.exitCode?.toFixed();
        // @ts-expect-error
        update.text;
      }
      // @ts-expect-error
      createRelay({ baseUrl, credential: (_, { action }) => action === "delete" && token });
      // @ts-expect-error
      new RegistryError("network", "").status.toFixed();
    }`;
  const files = ["esm.mts", "commonjs.cts"];
  for (const file of files) Deno.writeTextFileSync(`${cwd}/${file}`, source);
  for (const [index, code] of listGuideExamples().entries()) {
    files.push(`guide_${index}.mts`);
    Deno.writeTextFileSync(`${cwd}/${files.at(-1)}`, code);
  }
  Deno.writeTextFileSync(
    `${cwd}/element.tsx`,
    `
    import "@runwatch/runwatch/element";
    export const view = <run-watch key="a" className="b" relay="/runs" session="c" readonly onrun-end={(event) => event.detail.run.exitCode} />;
    // @ts-expect-error
    export const invalidView = <run-watch sesion="c" />;
    document.querySelector("run-watch")?.addEventListener("run-output", (event) => event.detail.text);`,
  );
  await runCommandOrThrow([...TSC_ARGV, "--jsx", "react-jsx", ...files, "element.tsx"], { cwd });
  for (const file of [...files, "element.tsx"]) {
    Deno.removeSync(`${cwd}/${file}`);
  }
});

Deno.test("the package passes the behaviour suite under Node", requiresNode, async () => {
  const suiteDirectory = `${ROOT}tests/watch/behaviour`;
  const bundleArgs = [
    "bundle",
    "--external",
    "@runwatch/runwatch",
    "--external",
    "@runwatch/runwatch/node",
    "--output",
    `${cwd}/suite.mjs`,
    `${suiteDirectory}/on_node.ts`,
  ];
  await runCommandOrThrow([Deno.execPath(), ...bundleArgs]);
  assert.doesNotMatch(Deno.readTextFileSync(`${cwd}/suite.mjs`), /function (createWatch|runCommand)\b/);
  Deno.copyFileSync(`${suiteDirectory}/chat_process.mjs`, `${cwd}/chat_process.mjs`);
  const env = {
    REGISTRY_FIXTURE: JSON.stringify({ ...registry, chatProcessArgv: ["node", `${cwd}/chat_process.mjs`] }),
  };
  const output = await runCommandOrThrow(["node", "--test-reporter=tap", "suite.mjs"], {
    cwd,
    env,
    deadlineMs: LONG_DEADLINE_MS,
  });
  assert.match(output, new RegExp(`^# pass ${testCases.length}$`, "m"));
  assert.doesNotMatch(output, /Warning/);
});

Deno.test("the Express example streams output while its command runs, and Stop ends it", requiresNode, async () => {
  Deno.copyFileSync(`${ROOT}docs/examples/express_server.mjs`, `${cwd}/server.mjs`);
  await checkExampleServer(["node", `${cwd}/server.mjs`], { ...registry.env, PATH: Deno.env.get("PATH")! });
});

Deno.test(
  "the guide's examples run under Node",
  requiresNode,
  () => checkGuideExamples(["node", "--input-type=module"], cwd, registry),
);

Deno.test("the AI SDK example type-checks, shows live output across a reload, and stops its command", {
  ...BROWSER_TEST_OPTIONS,
  ignore: BROWSER_TEST_OPTIONS.ignore || requiresNode.ignore,
}, async () => {
  for (const script of ["check", "build"]) {
    await runCommandOrThrow(["npm", "run", script], { cwd });
  }
  await checkAiSdkExample(cwd);
});
