// A sandbox that contains the CLI under the name `$`, with the calls that a start-command client makes.
import assert from "node:assert/strict";
import { quoteShellArgument } from "../../../src/text/shell.ts";
import { PROGRAM_ARGV, Sandbox } from "../../support/sandbox.ts";

export const LOG_FOOTER_PATTERN = /\n={50}\nFinished: \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\nExit Code: (-?\d+)\n$/;

export class StartCommandSandbox extends Sandbox {
  /** The argv of `$`: a symlink to the build, or a script that executes Deno with `$` as `argv[0]`. */
  program = this.#createLink();

  #createLink() {
    const path = `${this.directory}/$`;
    if (PROGRAM_ARGV.length === 1) Deno.symlinkSync(Deno.realPathSync(PROGRAM_ARGV[0]), path);
    else {
      const script = `#!/usr/bin/env bash\nexec -a "$0" ${PROGRAM_ARGV.map(quoteShellArgument).join(" ")} "$@"\n`;
      Deno.writeTextFileSync(path, script, { mode: 0o755 });
    }
    return [path];
  }

  runStartCommand(...args: string[]) {
    return this.runCli(args, { program: this.program });
  }

  runStartCommandOrThrow(...args: string[]) {
    return this.runCliOrThrow(args, { program: this.program });
  }

  async queryJson(...args: string[]) {
    return JSON.parse(await this.runStartCommandOrThrow("--output-format", "json", ...args));
  }

  /** Launches detached, and returns the execution's UUID. */
  async launchDetached(...args: string[]) {
    return /^[│| ]*session +([\da-f-]{36})$/m.exec(await this.runStartCommandOrThrow("--detached", ...args))![1];
  }

  /** Waits for the attempt to end, asserts that the log footer has the record's exit code, and returns the record. */
  async waitForRecord(id: string) {
    await this.runCli(["wait", id]);
    const record = await this.queryJson("--status", id);
    assert.equal(record.status, "executed");
    assert.equal(LOG_FOOTER_PATTERN.exec(Deno.readTextFileSync(record.logPath))?.[1], `${record.exitCode}`);
    return record;
  }
}
