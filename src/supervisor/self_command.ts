/** Hidden subcommand that runs a supervisor. Arguments: the parent run's id or `-`, and the launch socket path. */
export const SUPERVISE_SUBCOMMAND = "__supervise";

/** Hidden subcommand that runs a supervisor's terminal emulator. Argument: the run directory. */
export const EMULATE_SUBCOMMAND = "__emulate";

/**
 * `--expose-gc` is for `./garbage_collection.ts`. Without `--heap-growing-percent`, a busy registry's heap grows to
 * four times its live size, and without `--max-semi-space-size`, its young generation takes another 45 MB. The last
 * two flags give most slow patterns of `grep` and `wait --for` a linear-time match. A build passes them to every
 * subcommand, because V8 discards its code cache when flags change.
 */
export const V8_FLAGS =
  "--v8-flags=--expose-gc,--heap-growing-percent=30,--max-semi-space-size=8,--enable-experimental-regexp-engine,--enable-experimental-regexp-engine-on-excessive-backtracks";

/**
 * The flags for a bundle that runs with a code cache. Deno fills the cache before it runs a module, so without
 * `--no-lazy` the cache has no function bodies, and every start compiles them again. That code makes V8 schedule
 * its memory reducer, which would wake an idle supervisor. With a smaller semi-space, each start pays for a scavenge.
 */
export const CACHED_BUNDLE_V8_FLAGS =
  `${V8_FLAGS},--no-lazy,--no-memory-reducer-for-small-heaps,--min-semi-space-size=2`;

function getSelfCommand(): string[] {
  if (Deno.build.standalone) return [Deno.execPath()];
  // A bundle needs no configuration file, and must not load one from the working directory.
  const fromSource = import.meta.url.endsWith("/self_command.ts");
  const program = fromSource
    ? [
      V8_FLAGS,
      "--config",
      decodeURIComponent(new URL("../../deno.json", import.meta.url).pathname),
      import.meta.resolve("../../cli.ts"),
    ]
    : [CACHED_BUNDLE_V8_FLAGS, "--no-config", "--no-npm", import.meta.resolve("./cli.js")];
  return [Deno.execPath(), "run", "-A", "--no-check", "--quiet", ...program];
}

/** The argv prefix that executes this program. Resolved at start-up, before an upgrade can move the executable. */
export const SELF_COMMAND: readonly string[] = getSelfCommand();
