/**
 * `deno task install [DIRECTORY]` builds the self-extracting file and puts it on the PATH as `runwatch`.
 *
 * @module
 */
import { resolve } from "node:path";
import { writeBundle } from "./build/write_bundle.ts";
import { writeSelfExtracting } from "./build/self_extracting.ts";

// A task runs in the checkout, and a relative path is resolved against the caller's directory.
const requestedDirectory = Deno.args[0] && resolve(Deno.env.get("INIT_CWD") ?? ".", Deno.args[0]);
const installDirectory = requestedDirectory ||
  (Deno.uid() === 0 ? "/usr/local/bin" : `${Deno.env.get("HOME")}/.local/bin`);
const bundleDirectory = await Deno.makeTempDir();
try {
  await writeBundle(bundleDirectory);
  await Deno.mkdir(installDirectory, { recursive: true });
  await writeSelfExtracting(bundleDirectory, `${installDirectory}/runwatch`);
} finally {
  await Deno.remove(bundleDirectory, { recursive: true });
}
const isOnPath = Deno.env.get("PATH")?.split(":").some((entry) => resolve(entry) === installDirectory);
console.log(`Installed ${installDirectory}/runwatch.${isOnPath ? "" : ` Add ${installDirectory} to your PATH.`}`);
