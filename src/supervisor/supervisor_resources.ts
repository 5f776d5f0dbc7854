import { Database } from "../store/state/database.ts";
import { RunLock } from "../store/state/run_lock.ts";
import { RunTable } from "../store/state/run_table.ts";
import { getRunDirectory } from "../store/state/state_directory.ts";
import type { Secrets } from "../text/masking/secrets.ts";
import { claimRun, createStillRunningError } from "./claim_run.ts";
import { findSecrets } from "./command_spec.ts";
import { CONTROL_SOCKET_NAME, type StartMessage } from "./ipc/protocol.ts";
import { listenOnSocket, type SocketListener } from "./ipc/socket.ts";
import { RunRecordWriter } from "./run_record_writer.ts";

/** The resources that a supervisor owns after it has claimed the run record. */
export interface SupervisorResources {
  runDirectory: string;
  secrets: Secrets;
  lock: RunLock;
  listener: SocketListener;
  recordWriter: RunRecordWriter;
}

/**
 * Acquires the run lock, listens on the control socket and claims the run record. On failure it releases them.
 * `openDatabase` is that of a warm-up, which is used unless its file has been replaced since.
 *
 * @throws {RunwatchError} `refused`, if another supervisor holds the lock or {@linkcode claimRun} rejects the attempt.
 */
export async function acquireRunResources(
  startMessage: StartMessage,
  openDatabase?: Database,
): Promise<SupervisorResources> {
  const { stateDirectory, id, masking, commandSpec, callerEnv } = startMessage;
  const runDirectory = getRunDirectory(stateDirectory, id);
  const runs = new RunTable(openDatabase?.isFileLinked() ? openDatabase : new Database(stateDirectory));
  using rollback = new DisposableStack();
  const lock = rollback.use(await RunLock.acquire(runDirectory));
  if (!lock) throw createStillRunningError(startMessage);
  const listener = rollback.use(listenOnSocket(`${runDirectory}/${CONTROL_SOCKET_NAME}`));
  const secrets = masking?.secrets ?? findSecrets(commandSpec, callerEnv);
  const recordWriter = new RunRecordWriter(runs, claimRun(runs, startMessage, secrets));
  rollback.move();
  return { runDirectory, secrets, lock, listener, recordWriter };
}
