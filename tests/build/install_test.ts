// The self-extracting executable, built and installed with the README's command.
import assert from "node:assert/strict";
import { requirePrograms } from "../support/require_programs.ts";
import { Sandbox } from "../support/sandbox.ts";
import { BUILD_OPTIONS, REPOSITORY_ROOT, runSmokeTest } from "./support.ts";

Deno.test(
  "deno task install in a fresh clone installs an executable",
  requirePrograms("git", "tmux", "screen"),
  async (t) => {
    await using sandbox = new Sandbox();
    const script =
      'git -c safe.directory="*" clone --quiet "file://$0" clone && cd clone && deno task install ../bin && cd .. && rm -r clone';
    await sandbox.runCliOrThrow(["-c", script, REPOSITORY_ROOT], { ...BUILD_OPTIONS, program: ["sh"] });
    const cacheDirectory = `${sandbox.directory}/cache/runwatch`, path = `${sandbox.directory}/bin/runwatch`;
    Object.assign(sandbox.env, {
      PATH: `${sandbox.directory}/bin:/usr/bin:/bin`,
      XDG_CACHE_HOME: `${sandbox.directory}/cache`,
      DENO_DIR: `${sandbox.directory}/deno`,
    });
    const installedOptions = { program: ["runwatch"] };

    await t.step("that extracts once, into an owner-only directory, when started concurrently", async () => {
      await Promise.all([1, 2, 3, 4].map(() => sandbox.runCliOrThrow(["--version"], installedOptions)));
      const [build, ...others] = Deno.readDirSync(cacheDirectory);
      assert.deepEqual([others, Deno.statSync(`${cacheDirectory}/${build.name}`).mode! & 0o777], [[], 0o700]);
      assert.deepEqual([...Deno.readDirSync(`${cacheDirectory}/${build.name}`)].map(({ name }) => name).sort(), [
        "lock",
        "program",
      ]);
    });

    await t.step(
      "that passes the smoke test without a checkout or Deno",
      () => runSmokeTest(sandbox, installedOptions),
    );

    await t.step("that uses the start-command syntax when invoked as $", async () => {
      Deno.symlinkSync(path, `${sandbox.directory}/bin/$`);
      assert.match(await sandbox.runCliOrThrow(["echo", "hi"], { program: ["$"] }), /^\$ echo hi\n\nhi$/m);
    });

    await t.step(
      "that passes runtime variables, the file limit and an ignored SIGPIPE only to the command",
      async () => {
        const script =
          `ulimit -Sn; sed -n 's/^SigIgn:.*\\(....\\)$/\\1/p' /proc/self/status; env | grep -E '^(NODE_|DENO_[DV]|_RUNWATCH)' | sort`;
        const env = { NODE_OPTIONS: "--require x --inspect=127.0.0.1:0", DENO_V8_FLAGS: "--help" };
        const options = { program: ["sh", "-c", `ulimit -Sn 900; trap '' PIPE; exec "$@"`, "sh"], env };
        const expected = await sandbox.runCliOrThrow(["sh", "-c", script], options);
        assert.match(expected, /^900\n1000\nDENO_DIR=.*\nDENO_V8_FLAGS=--help\nNODE_OPTIONS=.*$/);
        for (const backend of ["pty", "tmux", "screen"]) {
          const { stdout, stderr } = await sandbox.runCli(["runwatch", "run", "--backend", backend, script], options);
          assert.deepEqual([stdout, stderr], [`${expected}\n`, ""]);
        }
        assert.throws(() => Deno.statSync(sandbox.env.DENO_DIR), Deno.errors.NotFound);
      },
    );

    await t.step("that passes variables whose names are not identifiers to the command", async () => {
      const env = { "a-b": "1&2=%41\né", "BASH_FUNC_greet%%": "() { echo hello; }" };
      const argv = ["runwatch", "run", "--", "bash", "-c", "greet; printenv a-b"];
      assert.equal(await sandbox.runCliOrThrow(argv, { program: ["env"], env }), `hello\n${env["a-b"]}`);
    });

    await t.step("that works in a deleted directory, and starts no command in another instead", async () => {
      const options = { program: ["sh", "-c", 'mkdir gone; cd gone; rmdir ../gone; exec runwatch "$@"', "sh"] };
      await sandbox.runCliOrThrow(["list"], options);
      assert.equal(await sandbox.runCliOrThrow(["run", "--cwd", sandbox.directory, "pwd"], options), sandbox.directory);
      const { code, stderr } = await sandbox.runCli(["run", "pwd"], options);
      assert.equal(code, 125);
      assert.match(stderr, /working directory: it has been deleted/);
    });

    await t.step("whose live runs keep working after it is upgraded", async () => {
      const id = await sandbox.startRun(["read x; echo got $x; sleep 600"], installedOptions);
      await sandbox.runCliOrThrow(["-i", String.raw`3s/runwatch\/[0-9a-f]*$/runwatch\/newer/`, path], {
        program: ["sed"],
      });
      await sandbox.runCliOrThrow(["send", id, "it"], installedOptions);
      await sandbox.runCliOrThrow(["wait", id, "--for", "got it"], installedOptions);
      await sandbox.runCliOrThrow(["stop", id], installedOptions);
      assert.equal([...Deno.readDirSync(cacheDirectory)].length, 2);
    });
  },
);
