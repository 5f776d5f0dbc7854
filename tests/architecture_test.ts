// Enforces the structure in docs/architecture.md.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const LAYERS = "cli mcp registry control backends supervisor store web watch client terminal os model text".split(" ");
const WEB_STANDARD_LAYERS = ["web", "watch", "client", "model", "text"];

const root = join(import.meta.dirname!, "../src");
const sources = new Map(
  globSync("**/*.ts", { cwd: root }).map((path) => [
    path,
    readFileSync(join(root, path), "utf8").replace(/^\s*\/\*[^]*?\*\/|^\s*\/\/.*/gm, ""),
  ]),
);

const getLayer = (path: string) => path.split("/")[0];

/** Returns the source files that `path` imports: statically, dynamically or for types only. */
function listImports(path: string) {
  return [...sources.get(path)!.matchAll(/(?:\bfrom |\bimport |\bimport\(\s*)"(\.[^"]+\.ts)"/g)]
    .map(([, specifier]) => join(dirname(path), specifier)).filter((target) => sources.has(target));
}

Deno.test("a directory imports only from the layers below it", () => {
  assert.deepEqual([...sources.keys()].filter((path) => !LAYERS.includes(getLayer(path))), []);
  assert(listImports("cli/main.ts").length > 0);
  const violations = [...sources.keys()].flatMap((path) =>
    listImports(path).filter((target) => {
      const [from, to] = [getLayer(path), getLayer(target)];
      return LAYERS.indexOf(to) < LAYERS.indexOf(from) || (from === "mcp" && to === "registry");
    }).map((target) => `${path} -> ${target}`)
  );
  assert.deepEqual(violations, []);
});

Deno.test("no files import each other in a cycle", () => {
  const visited = new Set<string>(), cycles: string[] = [];
  const visitModule = (path: string, ancestors: string[]) => {
    if (ancestors.includes(path)) cycles.push([...ancestors.slice(ancestors.indexOf(path)), path].join(" -> "));
    if (visited.has(path)) return;
    visited.add(path);
    for (const target of listImports(path)) visitModule(target, [...ancestors, path]);
  };
  for (const path of sources.keys()) visitModule(path, []);
  assert.deepEqual(cycles, []);
});

Deno.test("the portable layers, and all that they import, use web standards only", () => {
  const reachable = new Set(
    [...sources.keys()].filter((path) =>
      WEB_STANDARD_LAYERS.includes(getLayer(path)) && !path.startsWith("watch/node/")
    ),
  );
  for (const path of reachable) listImports(path).forEach((target) => reachable.add(target));
  assert.deepEqual([...reachable].filter((path) => /\bDeno\.\w|"node:/.test(sources.get(path)!)), []);
});

Deno.test("SQL appears only in the store", () => {
  const SQL = /\b(SELECT .* FROM|INSERT INTO|ORDER BY|PRAGMA)\b|"node:sqlite"/;
  const layers = new Set([...sources].filter(([, text]) => SQL.test(text)).map(([path]) => getLayer(path)));
  assert.deepEqual([...layers], ["store"]);
});

Deno.test("no two exported types share a name", () => {
  const declarations = [...sources].flatMap(([path, text]) =>
    [...text.matchAll(/^export (?:abstract )?(?:interface|type|class) (\w+)/gm)].map(([, name]) => ({ name, path }))
  );
  assert(declarations.length > 0);
  const duplicates = [...Map.groupBy(declarations, ({ name }) => name)].filter(([, group]) => group.length > 1);
  assert.deepEqual(duplicates.map(([name, group]) => `${name}: ${group.map(({ path }) => path).join(", ")}`), []);
});
