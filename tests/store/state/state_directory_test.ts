import assert from "node:assert/strict";
import { resolveStateDirectory } from "../../../src/store/state/state_directory.ts";

Deno.test("an absolute state directory is resolved from env alone", () => {
  const getWorkingDirectory = () => assert.fail("the working directory was read");
  for (
    const [env, expected] of [
      [{ HOME: "/home/a" }, "/home/a/.local/state/runwatch"],
      [{ HOME: "/home/a", XDG_STATE_HOME: "/state", RUNWATCH_HOME: "" }, "/state/runwatch"],
      [{ XDG_STATE_HOME: "/state", RUNWATCH_HOME: "/runs//" }, "/runs"],
      [{ HOME: "/home/$&", RUNWATCH_HOME: "~/runs" }, "/home/$&/runs"],
    ] as const
  ) assert.equal(resolveStateDirectory(env, getWorkingDirectory), expected);
  assert.throws(() => resolveStateDirectory({}, getWorkingDirectory), { kind: "refused", message: /RUNWATCH_HOME/ });
});

Deno.test("a relative state directory is resolved against the given working directory", () => {
  assert.equal(resolveStateDirectory({ HOME: "/home/a", RUNWATCH_HOME: "~runs/" }, () => "/project"), "/project/~runs");
});
