import { createHash } from "node:crypto";
import { cpSync } from "node:fs";
import { concatBytes, toBytes } from "../../src/text/bytes.ts";
import { runProgramOrFail } from "./build_steps.ts";
import { createLauncher } from "./create_launcher.ts";

/** Writes one executable file that holds the bundle in `bundleDirectory` and the Deno that runs this. */
export async function writeSelfExtracting(bundleDirectory: string, output: string): Promise<void> {
  const temporaryDirectory = await Deno.makeTempDir();
  try {
    cpSync(bundleDirectory, `${temporaryDirectory}/program`, { recursive: true });
    await Deno.copyFile(Deno.execPath(), `${temporaryDirectory}/program/deno`);
    await runProgramOrFail(["tar", "-czf", "program.tgz", "program"], { cwd: temporaryDirectory });
    const payload = await Deno.readFile(`${temporaryDirectory}/program.tgz`);
    const template = await createLauncher("launcher.sh");
    const launcher = template
      .replace("@BUILD@", createHash("sha256").update(payload).digest("hex").slice(0, 16))
      .replace("@LINE@", String(template.split("\n").length));
    await Deno.writeFile(`${output}.next`, concatBytes([toBytes(launcher), payload]), { mode: 0o755 });
    await Deno.rename(`${output}.next`, output);
  } finally {
    await Deno.remove(temporaryDirectory, { recursive: true });
  }
}
