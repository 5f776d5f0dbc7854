import { rmSync } from "node:fs";
import { pathToFileURL } from "node:url";
import config from "../../deno.json" with { type: "json" };
import { buildWebAssets } from "../../src/registry/web_assets.ts";
import { regroupChunks } from "./regroup.ts";
import { ROOT, runProgramOrFail } from "./build_steps.ts";

/**
 * Writes the whole program to `outputDirectory` as a JSR package with no dependencies, whose entry is `cli.js`. It is split
 * at each dynamic import, so that a subcommand loads only its own code.
 */
export async function writeBundle(outputDirectory: string): Promise<void> {
  const temporaryDirectory = await Deno.realPath(await Deno.makeTempDir());
  try {
    const assets = JSON.stringify(await buildWebAssets());
    await Deno.writeTextFile(
      `${temporaryDirectory}/web_assets.js`,
      `export const buildWebAssets = async () => (${assets});`,
    );
    await Deno.copyFile(`${ROOT}deno.lock`, `${temporaryDirectory}/deno.lock`);
    const imports = { ...config.imports, [pathToFileURL(`${ROOT}src/registry/web_assets.ts`).href]: "./web_assets.js" };
    await Deno.writeTextFile(`${temporaryDirectory}/deno.json`, JSON.stringify({ imports, nodeModulesDir: "none" }));
    rmSync(outputDirectory, { recursive: true, force: true });
    const options = [
      "--quiet",
      "--config",
      `${temporaryDirectory}/deno.json`,
      "--code-splitting",
      "--outdir",
      `${temporaryDirectory}/split`,
    ];
    await runProgramOrFail([Deno.execPath(), "bundle", ...options, "cli.ts"], { cwd: ROOT });
    await regroupChunks(`${temporaryDirectory}/split`, outputDirectory);
  } finally {
    await Deno.remove(temporaryDirectory, { recursive: true });
  }
  const manifest = {
    name: "@runwatch/cli",
    version: config.version,
    license: config.license,
    exports: "./cli.js",
    // The directory is usually ignored by git, which would exclude its files from the package.
    publish: { exclude: ["!."] },
  };
  await Deno.writeTextFile(`${outputDirectory}/deno.json`, `${JSON.stringify(manifest, null, 2)}\n`);
  for (const file of ["README.md", "LICENSE"]) await Deno.copyFile(ROOT + file, `${outputDirectory}/${file}`);
}
