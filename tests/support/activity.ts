// Observes a run's activity through its supervisor's control socket.
import assert from "node:assert/strict";
import type { Activity } from "../../src/model/activity.ts";
import { getRunDirectory } from "../../src/store/state/state_directory.ts";
import { connectToSupervisor } from "../../src/supervisor/ipc/socket.ts";
import type { Sandbox } from "./sandbox.ts";
import { withDeadline } from "./wait.ts";

export class ActivityWatcher {
  /** Every activity since the connection, with the log's end offset at that time. */
  history: (Activity & { offset: number })[] = [];
  #changed = Promise.withResolvers<void>();
  #runDirectory: string;

  private constructor(runDirectory: string) {
    this.#runDirectory = runDirectory;
  }

  /** Connects to the run `id`, until `sandbox` is disposed of. */
  static async connect(sandbox: Sandbox, id: string) {
    const watcher = new ActivityWatcher(getRunDirectory(sandbox.stateDirectory, id));
    const channel = await connectToSupervisor(watcher.#runDirectory, { op: "watch" });
    assert(channel, `run ${id} has no supervisor`);
    sandbox.cleanup.use(channel);
    (async () => {
      for (let message; (message = await channel.receiveMessage("activity"));) {
        watcher.history.push({ ...message.activity, offset: message.offset });
        watcher.#changed.resolve();
        watcher.#changed = Promise.withResolvers();
      }
    })();
    await watcher.#changed.promise;
    return watcher;
  }

  get current() {
    return this.history.at(-1)!;
  }

  /** Resolves to the current activity once it has all of `fields`. */
  waitForActivity(fields: Partial<Activity>) {
    const waitForFields = async () => {
      while (Object.entries(fields).some(([key, value]) => this.current[key as keyof Activity] !== value)) {
        await this.#changed.promise;
      }
      return this.current;
    };
    return withDeadline(() => `${JSON.stringify(fields)} after ${JSON.stringify(this.history)}`, waitForFields());
  }

  /** Types `text` unchanged, and resolves once this watcher has seen the open question end. */
  async sendText(text: string) {
    const { state, since } = this.current;
    using channel = await connectToSupervisor(this.#runDirectory, { op: "send", text });
    assert(await channel?.receiveMessage("sent"));
    while (state === "waiting" && this.current.since === since) await withDeadline("a change", this.#changed.promise);
  }
}
