import { OWNER_ORG, type Run } from "../../src/model/run.ts";
import { Database } from "../../src/store/state/database.ts";
import { RunTable } from "../../src/store/state/run_table.ts";

/** Inserts a finished run record for each element of `runs`, oldest first and one minute apart. Starts no process. */
export function seedRuns(stateDirectory: string, runs: Partial<Run>[]) {
  using db = new Database(stateDirectory);
  const table = new RunTable(db), now = Date.now();
  db.runTransaction(() =>
    runs.forEach((fields, index) => {
      const { id = crypto.randomUUID() } = fields, createdAt = now - (runs.length - index) * 60_000;
      const command = `make -j8 target-${index}`;
      const commandSpec = { argv: [[command]], env: {}, secrets: [], maxLogBytes: 2 ** 30, options: {} };
      table.insert({
        id,
        org: OWNER_ORG,
        name: null,
        backend: "pty",
        parentId: null,
        rootId: id,
        state: { status: "done", exitCode: 0, signal: null, reason: "exit", endedAt: createdAt + 1500 },
        command,
        cwd: "/",
        terminal: { cols: 80, rows: 24 },
        createdAt,
        updatedAt: createdAt,
        attempt: 1,
        startedAt: createdAt,
        logStart: 0,
        history: [],
        labels: { agent: "runwatch" },
        local: {
          commandSpec,
          supervisor: { pid: 1, startTime: "" },
          process: null,
          foreground: false,
          backendState: {},
        },
        ...fields,
      } as Run);
    })
  );
}
