// A supervisor that raises an uncaught exception and an unhandled rejection, each containing API_TOKEN.
import { startLocalJob } from "../../src/supervisor/local_job.ts";
import { runSupervisor } from "../../src/supervisor/supervise.ts";

await runSupervisor(Deno.args[0], () =>
  Promise.resolve({
    startJob(context) {
      const secret = context.callerEnv.API_TOKEN;
      queueMicrotask(() => {
        throw new Error(`thrown with ${secret}`);
      });
      Promise.reject(new Error("rejected", { cause: `cause with ${secret}` }));
      return startLocalJob(context);
    },
  }));
Deno.exit();
