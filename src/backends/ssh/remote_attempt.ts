import { RunwatchError } from "../../model/errors.ts";
import type { MaskedText } from "../../model/masked_text.ts";
import type { BackendOptions, SupervisedRun } from "../../model/run.ts";
import type { SignalTarget } from "../../os/stop_escalation.ts";
import { runSubprocess, spawnSubprocess, type SubprocessOptions } from "../../os/subprocess.ts";
import { concatBytes, toBytes } from "../../text/bytes.ts";
import { formatMask } from "../../text/masking/secrets.ts";
import { MESSAGE_PREFIX, SHELL_FUNCTIONS } from "./remote_script.ts";

const PACKAGE_NAME = "openssh-client";

/**
 * Disables prompts, since a supervisor has no terminal, and detects dead connections. ssh uses the first value of each
 * option, so `--ssh-arg` overrides these.
 */
const SSH_OPTION_ARGS = ["BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=10", "RemoteCommand=none"]
  .flatMap((option) => ["-o", option]);

/**
 * Precedes `--ssh-arg`. A connection may use the user's master connection but never becomes one, because ending it
 * would end the user's sessions. It runs no `LocalCommand`, whose output would mix with the script's.
 */
const FORCED_OPTION_ARGS = ["-o", "ControlMaster=no", "-o", "PermitLocalCommand=no"];

/** Only one connection can bind a forwarded port, and that should be the user's own. */
const NO_FORWARDING_ARGS = ["-o", "ClearAllForwardings=yes"];

/** An `--ssh-arg` that requests a port forwarding. */
const FORWARDING_ARG_PATTERN = /^-[46ACgqvXY]*[LRD]|^(-o\s*)?(Local|Remote|Dynamic)Forward\b/;

/**
 * Reads a script from stdin up to a line that is a single ".", and evaluates it with the remaining stdin. The quoting
 * is valid in every login shell.
 */
const SCRIPT_READER_COMMAND = `exec sh -c 'script=; while IFS= read -r line && test "$line" != .; ` +
  `do script="$script$line\${IFS#??}"; done; test "$line" = . && eval "$script"'`;

const SIGNAL_TIMEOUT_MS = 20_000;
const REMOVAL_TIMEOUT_MS = 5000;

/** One attempt of a run on its remote host, accessed with the user's ssh configuration. */
export class RemoteAttempt implements SignalTarget {
  readonly endpoint: string;
  readonly #run: SupervisedRun;
  readonly #sshArgv: string[];
  /** Like `#sshArgv`, but it keeps the port forwardings if `--ssh-arg` requests one. */
  readonly #followerArgv: string[];
  readonly #subprocessOptions: SubprocessOptions;

  constructor(run: SupervisedRun, { endpoint, sshArgs = [] }: BackendOptions, env: Record<string, string>) {
    this.endpoint = endpoint!.trim();
    this.#run = run;
    const args = [...FORCED_OPTION_ARGS, ...sshArgs, "-T", ...SSH_OPTION_ARGS, "--", this.endpoint];
    this.#sshArgv = ["ssh", ...NO_FORWARDING_ARGS, ...args];
    this.#followerArgv = sshArgs.some((arg) => FORWARDING_ARG_PATTERN.test(arg))
      ? ["ssh", "-o", "ExitOnForwardFailure=no", ...args]
      : this.#sshArgv;
    this.#subprocessOptions = { env, cwd: run.cwd };
  }

  /** Returns the current attempt of a stored run. Secrets in its `sshArgs` are restored from `env` where it has them. */
  static fromRun(run: SupervisedRun, env: Record<string, string>): RemoteAttempt {
    const { endpoint, sshArgs } = run.local.commandSpec.options;
    const unmaskArgument = (parts: MaskedText): string =>
      parts.map((part) => typeof part === "string" ? part : env[part.secret] ?? formatMask(part.secret)).join("");
    return new RemoteAttempt(run, { endpoint, sshArgs: sshArgs?.map(unmaskArgument) }, env);
  }

  /** Returns a script that defines `SHELL_FUNCTIONS` and runs `body`. The braces prevent running a truncated script. */
  buildScript(body: string): string {
    return `{ run_id=${this.#run.id} attempt=${this.#run.attempt}${SHELL_FUNCTIONS}${body}\nexit\n}\n`;
  }

  /** Starts a remote shell that reads commands from stdin. A wrapper shell is identified by the run id in its argv. */
  spawnShell({ isWrapper = false } = {}): Deno.ChildProcess {
    const argv = isWrapper
      ? [...this.#sshArgv, `exec sh -s ${this.#run.id}`]
      : [...this.#followerArgv, "exec sh -s runwatch"];
    return spawnSubprocess(argv, PACKAGE_NAME, { ...this.#subprocessOptions, stdin: "piped" });
  }

  /** Runs `body` on the host with `stdin`. `reply` is its first message, if any, and `messages` are all of them. */
  async executeScript(
    body: string,
    { stdin, timeoutMs }: { stdin?: Uint8Array; timeoutMs?: number } = {},
  ): Promise<{ reply?: string; messages: string[]; errorMessage: string }> {
    const script = this.buildScript(body);
    const [command, input] = stdin
      ? [SCRIPT_READER_COMMAND, concatBytes([toBytes(`${script}.\n`), stdin])]
      : ["exec sh -s", script];
    const options = { ...this.#subprocessOptions, input, timeoutMs };
    const { stdout, errorMessage } = await runSubprocess([...this.#sshArgv, command], PACKAGE_NAME, options);
    const messages = [...stdout.matchAll(new RegExp(`^${MESSAGE_PREFIX}(.*)`, "gm"))].map((match) => match[1]);
    return { reply: messages.at(0), messages, errorMessage };
  }

  /** Returns the variables among `names` that match a `SendEnv` pattern of the ssh configuration. */
  async filterSentVariables(names: string[]): Promise<string[]> {
    const { stdout } = await runSubprocess(this.#sshArgv.toSpliced(1, 0, "-G"), PACKAGE_NAME, this.#subprocessOptions);
    const patterns = [...stdout.matchAll(/^sendenv ([\w*?]+)$/gm)]
      .map(([, glob]) => new RegExp(`^${glob.replaceAll("?", ".").replaceAll("*", ".*")}$`));
    return names.filter((name) => patterns.some((pattern) => pattern.test(name)));
  }

  /** Deletes the run's remote directory with all attempts. Returns whether the host confirmed it. */
  async removeRunDirectory(): Promise<boolean> {
    return Boolean((await this.executeScript("remove_run_directory", { timeoutMs: REMOVAL_TIMEOUT_MS })).reply);
  }

  /** Returns the `unavailable` error for a host that did not reply. `errorMessage` is ssh's stderr. */
  createUnreachableError(errorMessage: string): RunwatchError {
    const cause = errorMessage.replace(/^ssh: |\.$/g, "") || "no reply from the remote shell";
    return new RunwatchError(
      "unavailable",
      `Cannot reach ${this.endpoint} (${cause}); check that "ssh ${this.endpoint}" works without a prompt.`,
    );
  }

  async sendSignal(signal: Deno.Signal | null): ReturnType<SignalTarget["sendSignal"]> {
    const body = `signal_run ${signal?.replace("SIG", "") ?? 0}`;
    const { reply, errorMessage } = await this.executeScript(body, { timeoutMs: SIGNAL_TIMEOUT_MS });
    if (reply === undefined) throw this.createUnreachableError(errorMessage);
    return reply as "command" | "others" | "nothing";
  }
}
