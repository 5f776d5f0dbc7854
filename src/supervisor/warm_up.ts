/**
 * Executes the steps of a launch on sample data, in a standby supervisor. The first execution of a step costs several
 * times as much as a later one, for page faults, regular expressions, inline caches and thread creation.
 *
 * @module
 */
import { DescriptorReader } from "../os/descriptor.ts";
import { libc } from "../os/libc.ts";
import { readCallerAttributes } from "../os/process_attributes.ts";
import { openPty } from "../os/pty.ts";
import { PtyInputQueue } from "../os/pty_input.ts";
import { spawnProcess, waitForChild } from "../os/spawn.ts";
import { sleep } from "../os/timers.ts";
import { Database } from "../store/state/database.ts";
import { RunTable } from "../store/state/run_table.ts";
import { DEFAULT_TERMINAL_SIZE } from "../terminal/screen_state.ts";
import { Masker } from "../text/masking/masker.ts";
import { LineRenderer } from "../text/rendering/line_renderer.ts";
import { ActivityDetector } from "./activity/activity_detector.ts";
import { ScreenReader } from "./activity/screen_reader.ts";
import { claimRun } from "./claim_run.ts";
import { findSecrets } from "./command_spec.ts";
import { collectYoungGeneration } from "./garbage_collection.ts";
import { PROTOCOL_VERSION, type StartMessage } from "./ipc/protocol.ts";
import { listenOnSocket } from "./ipc/socket.ts";
import { addSignalListeners } from "./viewing/process_terminal.ts";

function createSampleMessage(stateDirectory: string): StartMessage {
  return {
    op: "start",
    version: PROTOCOL_VERSION,
    stateDirectory,
    id: crypto.randomUUID(),
    name: null,
    backend: "pty",
    attempt: 1,
    adopt: false,
    commandSpec: {
      argv: ["echo sample"],
      cwd: "/",
      env: { PAGER: "cat" },
      secrets: [],
      terminal: DEFAULT_TERMINAL_SIZE,
      maxLogBytes: 1024,
      options: {},
    },
    callerEnv: Deno.env.toObject(),
    callerAttributes: readCallerAttributes(true),
    backendState: {},
  };
}

/** Inserts and updates the record of `message` in a transaction that is rolled back. It never waits for the lock. */
function warmUpDatabase(database: Database, message: StartMessage): void {
  const runs = new RunTable(database);
  database.runWithoutBusyTimeout(() => database.executeStatement("BEGIN IMMEDIATE"));
  try {
    claimRun(runs, message, findSecrets(message.commandSpec, message.callerEnv));
    runs.update(message.id, (run) => ({ ...run }));
  } finally {
    database.executeStatement("ROLLBACK");
  }
}

/** Runs a shell on a temporary pty, probes it, and masks and renders its output. */
async function warmUpJob(stateDirectory: string): Promise<void> {
  const { master, slave, path } = openPty(DEFAULT_TERMINAL_SIZE);
  const masker = new Masker({}), renderer = new LineRenderer({ terminal: DEFAULT_TERMINAL_SIZE });
  const reader = new DescriptorReader(master, 256, (bytes) => void renderer.push(masker.push(bytes)));
  try {
    const commandPid = spawnProcess("/bin/sh", ["sh", "-c", "echo sample"], {}, [slave, 0, 0]);
    const openInputQueue = (): PtyInputQueue => new PtyInputQueue(path);
    const terminal = { commandPid, path, openInputQueue, hasUnreadOutput: () => false, isRelayed: false };
    const exited = waitForChild(commandPid),
      detector = new ActivityDetector(new ScreenReader(stateDirectory, 0), undefined);
    detector.observeRun({ terminal, size: DEFAULT_TERMINAL_SIZE, offset: 0, lastOutputTime: 0 });
    await exited;
  } finally {
    libc.close(slave);
    await reader.endOfFile;
    libc.close(master);
  }
  renderer.getScreenLines();
}

/**
 * Warms up this process for a launch in `stateDirectory`, and returns the open database, in which it has stored nothing.
 * Rejects if the database is locked.
 */
export async function warmUpSupervisor(stateDirectory: string): Promise<Database> {
  // The first listener starts Deno's signal thread.
  addSignalListeners(["SIGCHLD"], () => {})[Symbol.dispose]();
  await warmUpJob(stateDirectory);
  listenOnSocket(`${stateDirectory}/warm-up-${crypto.randomUUID().slice(0, 8)}.sock`)[Symbol.dispose]();
  await sleep(0);
  using cleanup = new DisposableStack();
  const database = cleanup.use(new Database(stateDirectory));
  warmUpDatabase(database, createSampleMessage(stateDirectory));
  cleanup.move();
  collectYoungGeneration();
  return database;
}
