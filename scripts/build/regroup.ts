import { basename } from "node:path";
import { stop as stopEsbuild, transform } from "esbuild";
import { type GetManualChunk, type Plugin, rollup } from "rollup";

/**
 * The dynamically imported modules of each frequent kind of process, by file name. See {@linkcode getChunkName} for the
 * effect of their order. The build fails if a name matches no module.
 */
const ENTRY_MODULES = {
  query: ["app", "status", "list", "logs"],
  send: ["send", "send_input"],
  usage: ["resource_usage"],
  launcher: ["app", "run", "launch_request", "start_attempt", "pty_backend", "foreground"],
  wait: ["wait", "wait_until", "follow_log"],
  text: ["print_text"],
  stop: ["stop", "protocol", "stop_supervised_run"],
  supervisor: ["run_supervisor", "pty_backend", "local_job"],
};

const startupPlugin: Plugin = {
  name: "startup",
  // Loading node:module doubles the start-up time, and only built-in modules are ever required.
  transform: (code) =>
    code.replace(
      /import ?\{ ?createRequire as (\w+) ?\} ?from ?"node:module";/,
      "const $1=()=>id=>process.getBuiltinModule(id);",
    ),
  // At start-up Deno reads every file that a literal import names, even if that import never executes.
  renderDynamicImport: () => ({ left: "import(String(", right: "))" }),
};

/** Removes the paths of the build machine, which label each module in a comment and name each CommonJS wrapper. */
const removePathsPlugin: Plugin = {
  name: "remove-paths",
  transform: (code) =>
    code.replace(/^\/\/ \S+\.(?:[cm]?js|ts|json)\n/gm, "").replace(/^ {2}"[^"\n]+\.c?js"(?=\(exports)/gm, "load"),
};

/**
 * Halves the code that each start reads and hashes. Syntax is not minified, because that inlines a `using` variable that
 * is read once, whose resource is then never disposed of.
 */
const minifyPlugin: Plugin = {
  name: "minify",
  renderChunk: async (code) =>
    (await transform(code, { format: "esm", minifyWhitespace: true, minifyIdentifiers: true })).code,
  closeBundle: stopEsbuild,
};

/**
 * Returns the ids of the modules called `names`, of the main module, and of their static dependencies.
 *
 * @throws {Error} If a name matches no module.
 */
function collectDependencies(names: string[], graph: Parameters<GetManualChunk>[1]): Set<string> {
  const idsByName = Map.groupBy(graph.getModuleIds(), (id) => basename(id).replace(/(-\w+)?\.js$/, ""));
  const ids = new Set(["cli", ...names].flatMap((name) => {
    if (idsByName.has(name)) return idsByName.get(name)!;
    throw new Error(
      `Cannot regroup the bundle: no dynamically imported module is called "${name}". See ENTRY_MODULES.`,
    );
  }));
  for (const id of ids) for (const importedId of graph.getModuleInfo(id)!.importedIds) ids.add(importedId);
  return ids;
}

/** Returns the chunk of a module that the processes `dependents` need. Each process then loads little besides its own. */
function getChunkName(dependents: string[]): string {
  if (dependents.length === 1) return dependents[0];
  if (dependents.includes("supervisor")) return `${dependents[0]}_supervisor`;
  return dependents[0] === "query" ? "query" : "shared";
}

/** Merges the many small files of `deno bundle` into a few, since each loaded file adds 0.2 ms to the start-up. */
export async function regroupChunks(
  inputDirectory: string,
  outputDirectory: string,
  entryModules: Record<string, string[]> = ENTRY_MODULES,
): Promise<void> {
  const input = `${inputDirectory}/cli.js`;
  await using build = await rollup({
    input,
    external: /^node:/,
    preserveEntrySignatures: false,
    // With tree shaking, Rollup keeps the name of an unread `using` variable, which may then shadow an import.
    treeshake: false,
    logLevel: "silent",
    plugins: [startupPlugin, removePathsPlugin, minifyPlugin],
  });
  let groups: [string, Set<string>][];
  await build.write({
    dir: outputDirectory,
    hoistTransitiveImports: false,
    chunkFileNames: ({ name }) => `${name.replace(/-\w+$/, "")}.js`,
    manualChunks(id, graph): string | undefined {
      groups ??= Object.entries(entryModules).map(([group, names]) => [group, collectDependencies(names, graph)]);
      const dependents = groups.filter(([, ids]) => ids.has(id)).map(([group]) => group);
      return id === input || dependents.length === 0 ? undefined : getChunkName(dependents);
    },
  });
}
