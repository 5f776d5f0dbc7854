import assert from "node:assert/strict";
import { ROOT, runCommandOrThrow, useSharedRegistry } from "./fixtures.ts";

const registry = useSharedRegistry();

Deno.test("the announcers type-check against the AI SDK, AG-UI and MCP, and their clients receive the announcements", async () => {
  const output = await runCommandOrThrow([Deno.execPath(), "test", "--allow-all", "--frozen", "announce.ts"], {
    cwd: `${ROOT}tests/watch/protocols`,
    env: registry.env,
  });
  assert.match(output, /ok \| 4 passed \| 0 failed/);
});
