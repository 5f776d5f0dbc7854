// Opens the local and the remote implementation of `control` on the same runs, in the test's own process.
import { openRunClient } from "../../src/control/open_run_client.ts";
import { toText } from "../../src/text/bytes.ts";
import { startRegistry } from "../support/registry.ts";
import { Sandbox } from "../support/sandbox.ts";

/** Returns `local`, which starts runs, and `client`, the implementation under test, which reaches the same runs. */
export async function createControlFixture(kind: "local" | "remote") {
  const sandbox = new Sandbox(), warnings: string[] = [];
  const context = {
    stateDirectory: sandbox.env.RUNWATCH_HOME,
    environment: sandbox.env,
    workingDirectory: sandbox.directory,
    onWarning: (message) => void warnings.push(message),
  };
  const local = sandbox.cleanup.use(await openRunClient(context));
  const registry = kind === "remote" ? await startRegistry(sandbox) : undefined;
  const environment = { ...sandbox.env, RUNWATCH_TOKEN: registry?.token };
  const client = registry ? sandbox.cleanup.use(await openRunClient({ ...context, environment }, registry.url)) : local;
  return { sandbox, local, client, registry, warnings, [Symbol.asyncDispose]: () => sandbox[Symbol.asyncDispose]() };
}

/** Defines a test that runs against both implementations. */
export function testBothClients(
  name: string,
  body: (fixture: Awaited<ReturnType<typeof createControlFixture>>) => unknown,
) {
  for (const kind of ["local", "remote"] as const) {
    Deno.test(`${kind}: ${name}`, async () => {
      await using fixture = await createControlFixture(kind);
      await body(fixture);
    });
  }
}

export async function readText(chunks: AsyncIterable<unknown>) {
  let text = "";
  for await (const chunk of chunks) text += toText(chunk as Uint8Array);
  return text;
}
