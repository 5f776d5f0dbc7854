/**
 * `deno task compile [--target T | --offline | --bundle-only] [--out DIRECTORY]` stages the command line's JSR package in
 * `dist/cli` and its npm package in `dist/npm`, and makes `dist/runwatch` from the same bundle.
 *
 * @module
 */
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { getErrorMessage } from "../src/model/errors.ts";
import { V8_FLAGS } from "../src/supervisor/self_command.ts";
import { writeBundle } from "./build/write_bundle.ts";
import { writeNpmPackage } from "./build/write_npm_package.ts";
import { writeSelfExtracting } from "./build/self_extracting.ts";
import { failBuild, ROOT, runProgram } from "./build/build_steps.ts";

function parseOptions(): { target?: string; offline?: boolean; "bundle-only"?: boolean; out?: string } {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
  try {
    return parseArgs({ args: Deno.args, options: { target: text, offline: flag, "bundle-only": flag, out: text } })
      .values;
  } catch (error) {
    failBuild(getErrorMessage(error));
  }
}

const { target, offline, "bundle-only": bundleOnly, out = `${ROOT}dist` } = parseOptions();
if (offline && target && target !== Deno.build.target) {
  failBuild(`--offline packs the Deno that runs it, so it can only make ${Deno.build.target}.`);
}
const [bundleDirectory, output] = [resolve(out, "cli"), resolve(out, "runwatch")];
await writeBundle(bundleDirectory);
await writeNpmPackage(bundleDirectory, resolve(out, "npm"));
if (offline) await writeSelfExtracting(bundleDirectory, output);
else if (!bundleOnly) {
  const options = [
    "-A",
    "--no-check",
    "--no-config",
    "--no-npm",
    // The code cache of a compiled binary has one path in the shared temporary directory, for all users.
    "--no-code-cache",
    V8_FLAGS,
    "--include",
    bundleDirectory,
    "--output",
    output,
    ...target ? ["--target", target] : [],
  ];
  if (!await runProgram([Deno.execPath(), "compile", "--quiet", ...options, `${bundleDirectory}/cli.js`])) {
    failBuild(
      "deno compile failed. If it could not download its runtime, build with --offline, which needs no download.",
    );
  }
}
console.log(bundleOnly ? bundleDirectory : output);
