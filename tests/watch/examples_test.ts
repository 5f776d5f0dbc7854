import { checkExampleServer, checkGuideExamples } from "./examples.ts";
import { ROOT, runCommandOrThrow, useSharedRegistry } from "./fixtures.ts";

const registry = useSharedRegistry();
const deno = Deno.execPath();

Deno.test("the Deno.serve example streams output while its command runs, stops it, and prints no warning", async () => {
  // The checkout's own configuration has an unstable flag that suppresses the warning about `request.signal`.
  const configPath = await Deno.makeTempFile({ suffix: ".json" });
  using cleanup = new DisposableStack();
  cleanup.defer(() => Deno.removeSync(configPath));
  const { imports } = JSON.parse(Deno.readTextFileSync(`${ROOT}deno.json`));
  Deno.writeTextFileSync(
    configPath,
    JSON.stringify({
      lock: false,
      nodeModulesDir: "none",
      imports: {
        "eventsource-parser": imports["eventsource-parser"],
        "@runwatch/runwatch": `${ROOT}mod.ts`,
        "@runwatch/runwatch/node": `${ROOT}node.ts`,
      },
    }),
  );
  const { denoDir } = JSON.parse(await runCommandOrThrow([deno, "info", "--json"]));
  await runCommandOrThrow([deno, "cache", "--config", configPath, "mod.ts"]);
  await checkExampleServer([deno, "run", "-A", "--config", configPath, `${ROOT}docs/examples/deno_server.ts`], {
    ...registry.env,
    DENO_DIR: denoDir,
    ...Deno.env.has("NPM_CONFIG_REGISTRY") && { NPM_CONFIG_REGISTRY: Deno.env.get("NPM_CONFIG_REGISTRY") },
  });
});

Deno.test("the guide's examples run under Deno", () =>
  checkGuideExamples([deno, "run", "--quiet", "-A", "-"], ROOT, registry));
