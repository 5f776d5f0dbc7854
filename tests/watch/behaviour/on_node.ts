// The entry point that package_test.ts bundles and runs under Node.
import process from "node:process";
import { after, describe, it } from "node:test";
import { testCases } from "./suite.ts";

const fixture = JSON.parse(process.env.REGISTRY_FIXTURE!);

// The mock clock is global to the process, so the tests that use it run one at a time.
for (const [usesMockClock, concurrency] of [[true, 1], [false, 4]] as const) {
  describe(usesMockClock ? "with the mock clock" : "with real timers", { concurrency }, () => {
    for (const testCase of testCases) {
      if (testCase.usesMockClock === usesMockClock) it(testCase.name, () => testCase.runTest(fixture));
    }
    if (usesMockClock) return;
    // The last retries end within 30 s. After that, only a leaked handle can keep the process alive.
    const failOnLeak = () => {
      console.error(`Leaked handles: ${process.getActiveResourcesInfo()}`);
      process.exit(1);
    };
    after(() => void setTimeout(failOnLeak, 30_000).unref());
  });
}
