import assert from "node:assert/strict";
import { openNatsStore } from "../../../src/store/nats/nats_store.ts";
import { NatsCluster } from "../../support/nats.ts";
import { requirePrograms } from "../../support/require_programs.ts";
import { runConformanceSuite } from "../conformance.ts";

for (const serverCount of [1, 3]) {
  Deno.test(
    `the store passes the conformance suite with ${serverCount} server(s) and as many replicas`,
    requirePrograms("nats-server"),
    async (t) => {
      await using nats = await NatsCluster.start(serverCount);
      let openCount = 0;
      await runConformanceSuite(t, () => openNatsStore(nats.servers[openCount++ % serverCount].url));
      for (const stream of ["RUNWATCH_ROWS", "RUNWATCH_LOG"]) {
        assert.equal((await nats.requestApi(`STREAM.INFO.${stream}`)).config.num_replicas, serverCount);
      }
    },
  );
}
