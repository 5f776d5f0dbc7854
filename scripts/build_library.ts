/**
 * Builds the files of the library's npm package in `dist/library`. npm runs it before `npm pack`, and when it installs
 * the package from a git URL.
 *
 * @module
 */
import { bundleScript } from "../src/registry/web_assets.ts";
import { ROOT, runProgramOrFail } from "./build/build_steps.ts";

const outputDirectory = `${ROOT}dist/library`, archivePath = `${outputDirectory}/modules.tgz`;
await Deno.mkdir(outputDirectory, { recursive: true });
await Deno.remove(outputDirectory, { recursive: true });
await Deno.mkdir(outputDirectory);

await runProgramOrFail([Deno.execPath(), "pack", "--quiet", "--allow-dirty", "--output", archivePath], { cwd: ROOT });
await runProgramOrFail(["tar", "-xzf", archivePath, "--strip-components=1"], { cwd: outputDirectory });
for (const name of ["modules.tgz", "package.json", "README.md", "LICENSE"]) {
  await Deno.remove(`${outputDirectory}/${name}`);
}

// The bundle is one function call, so a server that imports the module evaluates none of it.
const script = await bundleScript("src/web/element.ts");
await Deno.writeTextFile(`${outputDirectory}/element.js`, `if (globalThis.customElements) {\n${script}}\nexport {};\n`);
await Deno.copyFile(`${ROOT}scripts/build/element.d.ts`, `${outputDirectory}/element.d.ts`);
