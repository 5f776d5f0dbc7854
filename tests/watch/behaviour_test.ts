import { testCases } from "./behaviour/suite.ts";
import { ROOT, useSharedRegistry } from "./fixtures.ts";

const registry = useSharedRegistry();
const chatProcessArgv = [
  Deno.execPath(),
  "run",
  "--quiet",
  "--allow-all",
  `${ROOT}tests/watch/behaviour/chat_process.mjs`,
];

for (const { name, runTest } of testCases) {
  Deno.test(name, () => runTest({ ...registry, chatProcessArgv }));
}
