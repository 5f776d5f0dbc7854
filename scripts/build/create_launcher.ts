import { RUNTIME_VARIABLES } from "../../src/os/runtime_environment.ts";
import { CACHED_BUNDLE_V8_FLAGS } from "../../src/supervisor/self_command.ts";
import { ROOT } from "./build_steps.ts";

/** Returns a shell script of the template `name`, which locates the program, followed by `exec_program.sh`. */
export async function createLauncher(name: string): Promise<string> {
  const parts = await Promise.all(
    [name, "exec_program.sh"].map((file) => Deno.readTextFile(`${ROOT}scripts/build/${file}`)),
  );
  return parts.join("").replace("@V8_FLAGS@", CACHED_BUNDLE_V8_FLAGS)
    .replaceAll("@RUNTIME_VARIABLES@", RUNTIME_VARIABLES.join(" "));
}
