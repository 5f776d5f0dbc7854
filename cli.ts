/**
 * The `runwatch` command: start a long command, walk away, and come back to it. See `runwatch --help`.
 *
 * @module
 */
import { checkpointCodeCache } from "./src/store/checkpoint_code_cache.ts";
import { runCli } from "./src/cli/main.ts";
import { getProcessArguments } from "./src/os/surrogate_escape.ts";

// The self-extracting build sets this variable only for Deno, so a started command must not inherit it.
if (Deno.env.get("DENO_NO_UPDATE_CHECK") === "runwatch") Deno.env.delete("DENO_NO_UPDATE_CHECK");

// Without an explicit exit, pending stdin reads and FFI calls would keep the process alive.
runCli(getProcessArguments()).finally(checkpointCodeCache).then(Deno.exit);
