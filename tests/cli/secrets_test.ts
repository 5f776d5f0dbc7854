import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { requirePrograms } from "../support/require_programs.ts";
import { generateText } from "../text/masking/support.ts";
import { Sandbox } from "../support/sandbox.ts";
import { TestTerminal } from "../support/terminal.ts";

const SECRET = "s3cr3t-value-123";

async function assertNotStored(sandbox: Sandbox, text: string) {
  assert.equal(
    (await sandbox.runCli(["-rlaF", "-D", "skip", text, sandbox.stateDirectory], { program: ["grep"] })).code,
    1,
  );
}

Deno.test("secrets are masked in all stored data, while a piped run's stdout is unmodified", async () => {
  await using sandbox = new Sandbox();
  const env = { API_TOKEN: SECRET, PIN: "4711x", SHORT_KEY: "true", PLAIN: "inherited-and-unused" };
  const script = `echo "$API_TOKEN $PIN $SHORT_KEY $DB_PASSWORD" ${SECRET}`;
  const stdout = await sandbox.runCliOrThrow([
    "run",
    "--name",
    "job",
    "--secret",
    "PIN",
    "-e",
    "DB_PASSWORD=hunter2hunter2",
    script,
  ], {
    env,
  });
  assert.equal(stdout, `${SECRET} 4711x true hunter2hunter2 ${SECRET}`);
  assert.equal(
    await sandbox.runCliOrThrow(["logs", "job"]),
    "[masked:API_TOKEN] [masked:PIN] true [masked:DB_PASSWORD] [masked:API_TOKEN]",
  );
  assert.match((await sandbox.getStatus("job")).command, /\[masked:API_TOKEN\]$/);
  for (const value of [SECRET, "4711x", "hunter2hunter2", env.PLAIN]) await assertNotStored(sandbox, value);
});

Deno.test("a secret split across writes is masked, and the text before it is not buffered", async () => {
  await using sandbox = new Sandbox();
  const id = await sandbox.startRun([`stty -echo; printf 'go? s3cr3t-'; read x; printf 'value-123 s3c'`], {
    env: { API_TOKEN: SECRET },
  });
  await sandbox.runCliOrThrow(["wait", id, "--for", "go\\? $"]);
  await sandbox.runCliOrThrow(["send", id, ""]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.runCliOrThrow(["logs", id]), "go? [masked:API_TOKEN] s3c");
});

Deno.test("a typed character that is a prefix of a secret is echoed immediately and exactly once", async () => {
  await using sandbox = new Sandbox();
  const terminal = new TestTerminal(sandbox, [
    "attach",
    await sandbox.startRun(["printf '> '; cat"], { env: { API_TOKEN: SECRET } }),
  ]);
  await terminal.waitForScreenText(">");
  terminal.typeText("s");
  await terminal.waitForScreenText("> s");
  terminal.typeText("o");
  await terminal.waitForScreenText("> so");
});

Deno.test("resume substitutes a masked value from its environment, or fails and names the variable", async () => {
  await using sandbox = new Sandbox();
  await sandbox.runCliOrThrow(["run", "--name", "job", `printf ${SECRET} >>seen`], { env: { API_TOKEN: SECRET } });
  const { code, stderr } = await sandbox.runCli(["resume", "job"]);
  assert.equal(code, 1);
  assert.match(stderr, /API_TOKEN/);
  await sandbox.runCliOrThrow(["resume", "job"], { env: { API_TOKEN: "rotated-value" } });
  await sandbox.runCliOrThrow(["wait", "job"]);
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/seen`), `${SECRET}rotated-value`);
  await assertNotStored(sandbox, "rotated-value");
});

Deno.test("a value does not leak through the encodings and filters of real programs", async () => {
  await using sandbox = new Sandbox();
  const pem = generateKeyPairSync("ec", { namedCurve: "P-384" }).privateKey.export({ format: "pem", type: "pkcs8" });
  const [token, unknownToken] = [1, 2].map((seed) => `ghp_${generateText(36, seed)}`);
  Deno.writeTextFileSync(`${sandbox.directory}/hosts.yml`, `token: ${unknownToken}\n`);
  const env = { GITHUB_PAT: token, DEPLOY_KEY: pem, DATABASE_URL: `postgres://app:${SECRET}@db/app` };
  const id = await sandbox.startRun([
    `env | sort; echo $DEPLOY_KEY; echo "$DEPLOY_KEY" | sed 's/^/> /'; (env; cat hosts.yml) | grep --color=always ghp_
    echo "user:$GITHUB_PAT" | base64 -w 30`,
  ], { env });
  await sandbox.runCliOrThrow(["wait", id]);
  const text = await sandbox.runCliOrThrow(["logs", id, "--plain"]);
  assert.match(text, /^DATABASE_URL=postgres:\/\/app:\[masked:DATABASE_URL\]@db\/app$/m);
  assert.match(text, /^token: \[masked:github-token\]\ndXNlcj.\[masked:GITHUB_PAT\]$/m);
  for (const value of [token.slice(4), unknownToken.slice(4), SECRET, ...pem.split("\n").slice(1, -2)]) {
    assert(!text.includes(value));
    await assertNotStored(sandbox, value);
  }
});

Deno.test("a secret that a shell's line editor wraps is not logged", requirePrograms("bash"), async () => {
  await using sandbox = new Sandbox();
  const token = generateText(40);
  const id = await sandbox.startRun(["--size", "30x20", "--", "bash", "--norc"], {
    env: { API_TOKEN: token, PS1: "> " },
  });
  await sandbox.runCliOrThrow(["wait", id, "--for", ">"]);
  await sandbox.runCliOrThrow(["send", id, `: ${token}; exit`]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.match(await sandbox.runCliOrThrow(["logs", id, "--plain"]), /: \[masked:API_TOKEN\]; exit/);
  for (const part of [token.slice(0, 10), token.slice(-10)]) await assertNotStored(sandbox, part);
});

Deno.test("output that ends in the prefix of a secret is logged after a pause, and the remainder is masked", async () => {
  await using sandbox = new Sandbox();
  const script = 'stty -echo; printf Listening; read x; echo "${GITHUB_TOKEN#g}"';
  const id = await sandbox.startRun([script], { env: { GITHUB_TOKEN: `ghp_${generateText(36)}` } });
  await sandbox.runCliOrThrow(["wait", id, "--for", "Listening"]);
  await sandbox.runCliOrThrow(["send", id, ""]);
  await sandbox.runCliOrThrow(["wait", id]);
  assert.equal(await sandbox.runCliOrThrow(["logs", id]), "Listening[masked:GITHUB_TOKEN]");
});

Deno.test("command-line secrets are not stored, and resume says how to supply them", async () => {
  await using sandbox = new Sandbox();
  const url = "postgres://app:url-pa55word@db/app", token = `ghp_${generateText(36)}`;
  const options = ["-e", `DATABASE_URL=${url}`, "-e", "DB_PASS=q7z", "-e", `LINK=${token}`];
  const argv = ["echo", `--token=${SECRET}`, "--password", "w9k"];
  await sandbox.runCliOrThrow(["run", "--name", "job", ...options, "--", ...argv]);
  assert.equal(await sandbox.runCliOrThrow(["logs", "job"]), "--token=[masked:TOKEN] --password [masked:PASSWORD]");
  for (const value of [SECRET, "url-pa55word", '"q7z', 'w9k"', token]) await assertNotStored(sandbox, value);
  assert.match((await sandbox.runCli(["resume", "job"])).stderr, /not stored.*runwatch resume \S+ -- CMD/);
  const resumeArgs = ["resume", "job", "--", 'echo "$DATABASE_URL $DB_PASS $LINK" >seen'];
  const env = {};
  for (const [name, value] of [["DATABASE_URL", url], ["DB_PASS", "q7z"], ["LINK", token]]) {
    assert.match((await sandbox.runCli(resumeArgs, { env })).stderr, new RegExp(name));
    env[name] = value;
  }
  await sandbox.runCliOrThrow(resumeArgs, { env });
  await sandbox.runCliOrThrow(["wait", "job"]);
  assert.equal(Deno.readTextFileSync(`${sandbox.directory}/seen`), `${url} q7z ${token}\n`);
});

Deno.test("--no-mask stores the exact output of every attempt", async () => {
  await using sandbox = new Sandbox();
  const env = { API_TOKEN: SECRET, LINK: `ghp_${generateText(36)}` };
  await sandbox.runCliOrThrow(["run", "--no-mask", "--name", "job", `echo ${SECRET} $LINK`], { env });
  await sandbox.runCliOrThrow(["resume", "job"], { env });
  await sandbox.runCliOrThrow(["wait", "job"]);
  const { logPath, command } = await sandbox.getStatus("job");
  assert.equal(Deno.readTextFileSync(logPath), `${SECRET} ${env.LINK}\n`.repeat(2));
  assert.equal(command, "echo [masked:API_TOKEN] $LINK");
  assert.equal((await sandbox.runCli(["run", "--no-mask", "--secret", "LINK", "true"], { env })).code, 2);
});
