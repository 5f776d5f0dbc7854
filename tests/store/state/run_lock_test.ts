import assert from "node:assert/strict";
import { mock } from "node:test";
import { FileWatcher } from "../../../src/store/state/file_watcher.ts";
import { isLockHeld, RunLock, waitForLockRelease } from "../../../src/store/state/run_lock.ts";
import { Sandbox } from "../../support/sandbox.ts";
import { waitUntil, withDeadline } from "../../support/wait.ts";
import { isWatched, LINUX_ONLY, listOpenFiles } from "../open_files.ts";

function createRunDirectory(sandbox: Sandbox) {
  const runDirectory = `${sandbox.stateDirectory}/runs/test`;
  Deno.mkdirSync(runDirectory, { recursive: true });
  return runDirectory;
}

Deno.test("waitForLockRelease resolves if the lock file is missing or unlocked", async () => {
  await using sandbox = new Sandbox();
  const runDirectory = createRunDirectory(sandbox);
  await withDeadline("a missing lock", waitForLockRelease(runDirectory));
  (await RunLock.acquire(runDirectory))![Symbol.dispose]();
  assert.equal(isLockHeld(runDirectory), false);
  await withDeadline("an unlocked lock", waitForLockRelease(runDirectory));
});

Deno.test("a file system event ends the wait when the holder is killed", LINUX_ONLY, async () => {
  await using sandbox = new Sandbox();
  const runDirectory = createRunDirectory(sandbox);
  const script = `const file = Deno.openSync("lock", { write: true, create: true });
    file.lockSync(true);
    setInterval(() => file.statSync(), 1000);`;
  await using holder = new Deno.Command(Deno.execPath(), { args: ["eval", script], cwd: runDirectory }).spawn();
  await waitUntil("the lock to be held", () => isLockHeld(runDirectory));

  // Polling is disabled until the first event, so without one the wait would reach the deadline.
  const { waitForChange } = FileWatcher.prototype;
  const waitMock = mock.method(FileWatcher.prototype, "waitForChange");
  sandbox.cleanup.defer(() => waitMock.mock.restore());
  waitMock.mock.mockImplementationOnce(function (this: FileWatcher) {
    return waitForChange.call(this, 2 ** 30);
  });
  const release = waitForLockRelease(runDirectory);
  holder.kill("SIGKILL");
  await withDeadline("the lock release", release);
  assert.equal(isLockHeld(runDirectory), false);
});

Deno.test("concurrent waits occupy no threads, and aborting them releases their resources", LINUX_ONLY, async () => {
  await using sandbox = new Sandbox();
  const runDirectory = createRunDirectory(sandbox);
  using _lock = await RunLock.acquire(runDirectory);
  const countThreads = () => [...Deno.readDirSync("/proc/self/task")].length;
  const initialThreadCount = countThreads(), controller = new AbortController(), reason = new Error("aborted");
  const waits = Array.from({ length: 100 }, () => waitForLockRelease(runDirectory, controller.signal));
  await waitUntil("the inotify watch", () => isWatched(`${runDirectory}/lock`));
  assert(countThreads() < initialThreadCount + 20, `thread count rose from ${initialThreadCount} to ${countThreads()}`);

  controller.abort(reason);
  await withDeadline("the aborts", Promise.all(waits.map((wait) => assert.rejects(wait, reason))));
  assert.equal(listOpenFiles(runDirectory).length, 1);
  await waitUntil("the removal of the inotify watch", () => !isWatched(`${runDirectory}/lock`));
  await assert.rejects(waitForLockRelease(runDirectory, controller.signal), reason);
});
