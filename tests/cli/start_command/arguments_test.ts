import assert from "node:assert/strict";
import { parseInvocation } from "../../../src/cli/start_command/arguments.ts";
import { createLaunchRequest } from "../../../src/cli/start_command/launch_request.ts";
import { extractScript, getShellArgvPrefix } from "../../../src/cli/start_command/shell_argv.ts";
import { formatCommandLine } from "../../../src/text/shell.ts";

async function parseLaunchRequest(line: string) {
  const { options, script } = parseInvocation(line.split(" "));
  return await createLaunchRequest(options, script!);
}

Deno.test("one argument is a script, several are shell-quoted, and option parsing ends at the command", () => {
  assert.equal(parseInvocation(["a | b"]).script, "a | b");
  assert.equal(parseInvocation(["A=1", "echo", "it's", "", "$x"]).script, `A=1 echo 'it'\\''s' '' '$x'`);
  assert.deepEqual(parseInvocation(["-d", "git", "log", "-d", "--", "file"]), {
    options: { detached: [""] },
    mode: undefined,
    script: "git log -d -- file",
  });
  assert.equal(parseInvocation(["--", "--status"]).script, "--status");
});

Deno.test("option values follow a space or an equals sign, and enum values are case-insensitive", () => {
  assert.deepEqual(parseInvocation(["--isolation=TMUX", "-e", "A=1", "--env=B=2", "-v", "a:b", "x"]).options, {
    isolated: ["tmux"],
    env: ["A=1", "B=2"],
    volume: ["a:b"],
  });
  assert.deepEqual(parseInvocation(["-v"]).options, { version: [""] });
});

Deno.test("invalid options are rejected with a usage error that names the cause", async () => {
  for (
    const [line, message] of [
      ["--cleanup", /^Unknown wrapper option: --cleanup$/],
      ["--memory=1g x", /^Unknown wrapper option: --memory$/],
      ["-u x", /^Unknown wrapper option: -u$/],
      ["--constructor x", /^Unknown wrapper option/],
      ["--status", /^Option --status requires a UUID or session name argument$/],
      ["--stop --list", /^Option --stop requires a UUID/],
      ["--running", /^--running option is only valid with --list$/],
      ["--read-only x", /^--read-only option is only valid with --attach$/],
      ["--stop a --output-format json", /^--output-format option is only valid with --status or/],
      ["--list --output-format xml", /one of links-notation, json, text/],
      ["--list --status a", /^Cannot combine/],
      ["--resume a --image b", /--image option is not valid with --resume/],
      ["--stop a b", /takes no command/],
      ["--detached=no x", /takes no argument/],
      ["-i zellij x", /one of screen, tmux, docker, ssh/],
      ["-a -d x", /both --attached and --detached/],
      ["-s name x", /--session option is only valid with --isolated$/],
      ["-i tmux --privileged x", /only valid with --isolated docker/],
      ["-i tmux --endpoint far x", /only valid with --isolated ssh/],
      ["-i ssh x", /requires --endpoint/],
      ["--session-id job x", /version 4 UUID/],
      ["-i docker --keep-container --always-cleanup-container x", /choose one/],
    ] as const
  ) await assert.rejects(parseLaunchRequest(line), { kind: "usage", message }, line);
});

Deno.test("extractScript recovers the script from a stored command for every shell prefix", () => {
  for (const startCommand of [{ shell: "/my shell" }, { shell: "auto" }, { shell: "sh", keepAlive: true }]) {
    for (const script of ["ls", `echo 'a' "b" '\\''\nc`, "'"]) {
      assert.equal(
        extractScript(formatCommandLine([...getShellArgvPrefix(startCommand), script]), startCommand),
        script,
      );
    }
  }
  assert.equal(extractScript("sh -c a b", { shell: "sh" }), "sh -c a b");
  assert.equal(extractScript("sh -c a", undefined), "sh -c a");
});
