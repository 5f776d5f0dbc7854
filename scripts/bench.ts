/**
 * `deno task bench [SECTION…]` benchmarks the compiled binary against other tools, and prints a table per section.
 * `RUNWATCH_BIN` is the binary (default: a new build). `BENCH_SOAK` is the duration of `soak` (default: 10m).
 *
 * @module
 */
import { failBuild, ROOT, runProgramOrFail } from "./build/build_steps.ts";
import type { ResultRow } from "./bench/measure.ts";

const SECTIONS: Record<
  string,
  () => Promise<{ default: () => AsyncGenerator<ResultRow> }>
> = {
  start: () => import("./bench/start.ts"),
  record: () => import("./bench/record.ts"),
  docker: () => import("./bench/docker.ts"),
  read: () => import("./bench/read.ts"),
  supervisor: () => import("./bench/supervisor.ts"),
  accuracy: () => import("./bench/activity_accuracy.ts"),
  activity: () => import("./bench/activity_cost.ts"),
  registry: () => import("./bench/registry.ts"),
  routes: () => import("./bench/routes.ts"),
  "log-page": () => import("./bench/log_page.ts"),
  upload: () => import("./bench/upload.ts"),
  mcp: () => import("./bench/mcp.ts"),
  cluster: () => import("./bench/cluster.ts"),
  scale: () => import("./bench/scale.ts"),
  soak: () => import("./bench/soak.ts"),
};

const selectedSections = Deno.args.length > 0 ? Deno.args : Object.keys(SECTIONS);
for (const name of selectedSections) {
  if (!(name in SECTIONS)) {
    failBuild(`Unknown benchmark section "${name}": expected one of ${Object.keys(SECTIONS).join(", ")}.`);
  }
}
await runProgramOrFail(["sh", `${ROOT}scripts/bench/install_peers.sh`], { cwd: ROOT });
if (!Deno.env.get("RUNWATCH_BIN")) {
  await runProgramOrFail([Deno.execPath(), "task", "--quiet", "compile", "--offline"], { cwd: ROOT, stdout: "null" });
  Deno.env.set("RUNWATCH_BIN", `${ROOT}dist/runwatch`);
}
const cacheDirectory = await Deno.makeTempDir();
Deno.env.set("RUNWATCH_TEST_CACHE", cacheDirectory);
Deno.env.set(
  "PATH",
  `${ROOT}.tools/peers/conda/bin:${ROOT}.tools/peers/node_modules/.bin:${Deno.env.get("PATH")}:/usr/sbin`,
);
try {
  for (const name of selectedSections) {
    for await (const [index, row] of enumerateItems((await SECTIONS[name]()).default())) {
      const formatTableRow = (cells: string[]): string => `| ${cells.join(" | ")} |`;
      if (index === 0) {
        console.log(`\n${formatTableRow(Object.keys(row))}\n${formatTableRow(Object.keys(row).map(() => "---"))}`);
      }
      console.log(formatTableRow(Object.values(row)));
    }
  }
} finally {
  await Deno.remove(cacheDirectory, { recursive: true });
}
Deno.exit();

async function* enumerateItems<T>(items: AsyncIterable<T>): AsyncGenerator<[number, T]> {
  let index = 0;
  for await (const item of items) yield [index++, item];
}
