import assert from "node:assert/strict";
import { startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";
import { DEADLINE_MS, withDeadline } from "../support/wait.ts";

export const ROOT = new URL("../../", import.meta.url).pathname;

/** Starts one real registry for all tests in a file. The returned object is populated in `beforeAll`. */
export function useSharedRegistry() {
  const registry = { url: "", token: "", readToken: "", otherOrgToken: "", env: {} };
  let sandbox: Sandbox;
  Deno.test.beforeAll(async () => {
    sandbox = new Sandbox();
    const server = await startRegistry(sandbox);
    const { url, token } = server;
    const [readToken, otherOrgToken] = await Promise.all([
      server.createToken("--read-only"),
      server.createToken("--org", "other"),
    ]);
    Object.assign(registry, {
      url,
      token,
      readToken,
      otherOrgToken,
      env: { RUNWATCH_URL: url, RUNWATCH_TOKEN: token },
    });
  });
  Deno.test.afterAll(() => sandbox[Symbol.asyncDispose]());
  return registry;
}

/** Runs a command with the test runner's environment and caches. Returns its stdout, or throws if it fails. */
export async function runCommandOrThrow(
  [program, ...args]: string[],
  { cwd = ROOT, env = {}, input = "", deadlineMs = DEADLINE_MS } = {},
) {
  const stdio = { stdin: "piped", stdout: "piped", stderr: "piped" } as const;
  await using child = new Deno.Command(program, { args, cwd, env: { NO_COLOR: "1", ...env }, ...stdio }).spawn();
  await new Blob([input]).stream().pipeTo(child.stdin);
  const { success, ...output } = await withDeadline(`${program} ${args.join(" ")}`, child.output(), deadlineMs);
  const [stdout, stderr] = [output.stdout, output.stderr].map((bytes) => new TextDecoder().decode(bytes));
  assert(success, `${program} ${args.join(" ")} failed:\n${stdout}${stderr}`);
  return stdout;
}
