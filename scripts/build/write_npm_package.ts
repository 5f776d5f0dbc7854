import { cpSync, rmSync } from "node:fs";
import config from "../../deno.json" with { type: "json" };
import { createLauncher } from "./create_launcher.ts";

/** Writes the bundle in `bundleDirectory` to `outputDirectory` as an npm package that depends on this Deno version. */
export async function writeNpmPackage(bundleDirectory: string, outputDirectory: string): Promise<void> {
  rmSync(outputDirectory, { recursive: true, force: true });
  cpSync(bundleDirectory, outputDirectory, { recursive: true });
  await Deno.remove(`${outputDirectory}/deno.json`);
  await Deno.writeTextFile(`${outputDirectory}/runwatch`, await createLauncher("npm_launcher.sh"), { mode: 0o755 });
  const manifest = {
    name: "@runwatch/cli",
    version: config.version,
    description: "Start a long command, walk away, and come back to it",
    license: config.license,
    type: "module",
    bin: { runwatch: "runwatch" },
    os: ["linux", "darwin"],
    engines: { node: ">=26" },
    dependencies: { deno: Deno.version.deno },
  };
  await Deno.writeTextFile(`${outputDirectory}/package.json`, `${JSON.stringify(manifest, null, 2)}\n`);
}
