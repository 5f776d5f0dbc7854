import { RunwatchError } from "../../model/errors.ts";
import { createLimitMarker } from "../../os/limit_marker.ts";
import { createStopHandler } from "../../os/stop_escalation.ts";
import { killSubprocess, toSingleLine } from "../../os/subprocess.ts";
import { sleep, withTimeout } from "../../os/timers.ts";
import { type ExitResult, type Job, type JobContext, OPEN_OUTPUT_NOTICE } from "../../supervisor/job.ts";
import { findSecrets } from "../../supervisor/command_spec.ts";
import { getVariableName, type Secrets } from "../../text/masking/secrets.ts";
import { toBytes } from "../../text/bytes.ts";
import { isBareName, quoteShellArgument } from "../../text/shell.ts";
import type { BackendJobContext } from "../backend.ts";
import { OutputCursor } from "../output_cursor.ts";
import { findReachableSecrets } from "../secret_fingerprints.ts";
import { serializeSignals } from "../serialize_signals.ts";
import { BACKEND_TIMEOUT_MS } from "../timeouts.ts";
import { RemoteAttempt } from "./remote_attempt.ts";
import { readRemoteFrames, type RemoteFrame } from "./remote_frames.ts";
import { RemoteInput } from "./remote_input.ts";
import { MESSAGE_PREFIX } from "./remote_script.ts";

/** Bounds of the backoff between reconnections. */
const MIN_BACKOFF_MS = 100, MAX_BACKOFF_MS = 10_000;

/** Timeout for each reply of the wrapper shell, including the login. */
const REPLY_TIMEOUT_MS = 60_000;

/** Timeout for reading ssh's stderr after a failed login. */
const STDERR_TIMEOUT_MS = 1000;

/** Bounds of the size of a segment on the host. busybox's `wc` reads a whole segment to get its size. */
const MIN_SEGMENT_BYTES = 64 << 10, MAX_SEGMENT_BYTES = 16 << 20;

/** An exit less than this long ago is dated now, because the host reports its age in whole seconds. */
const MIN_EXIT_AGE_SECONDS = 2;

/** Starts the command on the remote host, at most once. */
export async function startRemoteJob(context: BackendJobContext<"ssh">): Promise<Job> {
  const remote = new RemoteAttempt(context.run, context.commandSpec.options, context.callerEnv);
  const shell = remote.spawnShell({ isWrapper: true });
  using _shellGuard = { [Symbol.dispose]: () => killSubprocess(shell) };
  const stderr = new Response(shell.stderr).text().then(toSingleLine);
  const writer = shell.stdin.getWriter(), frames = readRemoteFrames(shell.stdout);
  const sendScript = async (script: string): Promise<RemoteFrame | undefined> => {
    writer.write(toBytes(script)).catch(() => {});
    return (await withTimeout(REPLY_TIMEOUT_MS, frames.next()))?.value;
  };
  // A failure before this handshake completes guarantees that the command was not started.
  if (!await sendScript(`echo; echo ${MESSAGE_PREFIX}ready\n`)) {
    throw remote.createUnreachableError(await withTimeout(STDERR_TIMEOUT_MS, stderr) ?? "");
  }
  await context.saveBackendState({ hasRemoteDirectory: true });
  const reply = await sendScript(remote.buildScript(buildStartScript(context, await findSentSecrets(remote, context))));
  // No reply means that the connection dropped. The next connection determines whether the command started.
  if (reply === "started" || reply === undefined) return createRemoteJob(remote, context).job;
  throw createStartError(reply, remote.endpoint, context);
}

/** Adopts the attempt, and continues its output at the first byte that is not in the log. */
export async function adoptRemoteJob(context: BackendJobContext<"ssh">): Promise<Job> {
  const remote = new RemoteAttempt(context.run, context.commandSpec.options, context.callerEnv);
  const { job, hasAlreadyExited } = createRemoteJob(remote, context);
  return { ...job, hasAlreadyExited: await withTimeout(BACKEND_TIMEOUT_MS, hasAlreadyExited) };
}

/** Returns the secrets that the host receives: in the start script, or as variables that `SendEnv` selects. */
async function findSentSecrets(remote: RemoteAttempt, { commandSpec, callerEnv }: JobContext): Promise<Secrets> {
  const names = Object.keys(findSecrets(commandSpec, callerEnv)).map(getVariableName);
  const sentNames = names.length > 0 ? await remote.filterSentVariables(names) : [];
  return {
    ...Object.fromEntries(sentNames.map((name) => [name, callerEnv[name]])),
    ...findReachableSecrets(commandSpec, callerEnv, { includeNamed: false }),
  };
}

function buildStartScript(context: JobContext, secrets: Secrets): string {
  const { commandSpec: { argv, remoteCwd, maxLogBytes, timeoutMs }, commandEnv, foreground } = context;
  const limitMarker = createLimitMarker();
  const settings = {
    marker_pattern: quoteShellArgument(limitMarker.pattern),
    max_bytes: Math.min(maxLogBytes, Number.MAX_SAFE_INTEGER),
    segment_bytes: Math.min(Math.max(Math.ceil(maxLogBytes / 8), MIN_SEGMENT_BYTES), MAX_SEGMENT_BYTES),
    is_foreground: foreground ? 1 : "",
    timeout_seconds: timeoutMs === undefined ? "" : Math.ceil(timeoutMs / 1000),
    secret_values: Object.keys(secrets).length > 0 ? toBytes(JSON.stringify(secrets)).toBase64() : "",
  };
  const exports = Object.entries(commandEnv).map(([name, value]) => `export ${name}=${quoteShellArgument(value)}`);
  const directory = remoteCwd?.replace(
    /^(~(?:\/|$))?(.*)/s,
    (_, tilde, path) => (tilde ? '"$HOME"/' : "") + quoteShellArgument(path),
  );
  const program = quoteShellArgument(argv[0]), isProgram = argv.length > 1 || isBareName(argv[0]);
  const execArgv = argv.length > 1 ? argv : ["/bin/sh", "-c", ...argv];
  return [
    directory ? `cd -- ${directory} || { send_message no-directory; exit; }` : "",
    `export_variables() {\n${exports.join("\n")}\n}`,
    isProgram && argv[0].includes("/")
      ? `[ ! -e ${program} ] || { [ -f ${program} ] && [ -x ${program} ]; } || { send_message not-executable; exit; }`
      : "",
    isProgram ? `(export_variables; command -v -- ${program}) >/dev/null || { send_message no-program; exit; }` : "",
    `exec_command() { ${limitMarker.shellCommand}; export_variables; exec ${
      execArgv.map(quoteShellArgument).join(" ")
    }; }`,
    ...Object.entries(settings).map(([name, value]) => `${name}=${value}`),
    // Unless a foreground launcher separates stdout and stderr, they share a pipe, which preserves their order.
    `run_command ${foreground && !foreground.mergesOutput ? "err" : "out"}`,
  ].join("\n");
}

/** Converts a failure `reply` of the start script to an error. */
function createStartError(reply: RemoteFrame, endpoint: string, { commandSpec }: JobContext): RunwatchError {
  const { argv: [program], remoteCwd } = commandSpec;
  switch (reply) {
    case "no-directory":
      return new RunwatchError("refused", `Cannot enter the directory "${remoteCwd}" on ${endpoint}; check --cwd.`);
    case "no-program":
      return new RunwatchError(reply, `Cannot find the program "${program}" on ${endpoint}; check its name and PATH.`);
    case "not-executable":
      return new RunwatchError(reply, `Cannot execute "${program}" on ${endpoint}; check its execute permission.`);
    default:
      return new RunwatchError(
        "refused",
        `Cannot write to ~/.local/state/runwatch-ssh on ${endpoint}; check its permissions and free space.`,
      );
  }
}

/** Creates a job that records the remote output, reconnecting as needed. `hasAlreadyExited` is the first status read. */
function createRemoteJob(
  remote: RemoteAttempt,
  context: BackendJobContext<"ssh">,
): { job: Job; hasAlreadyExited: Promise<boolean> } {
  const hasAlreadyExited = Promise.withResolvers<boolean>();
  const recordUntilExit = async (): Promise<ExitResult> => {
    const cursors = { out: new OutputCursor(context, "stdout"), err: new OutputCursor(context, "stderr") };
    for (let backoffMs = MIN_BACKOFF_MS;; await sleep(backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS))) {
      const shell = remote.spawnShell();
      using _shellGuard = { [Symbol.dispose]: () => killSubprocess(shell) };
      shell.stderr.pipeTo(new WritableStream());
      const script = remote.buildScript(`follow_output ${cursors.out.readOffset} ${cursors.err.readOffset}`);
      new Blob([script]).stream().pipeTo(shell.stdin).catch(() => {});
      for await (const frame of readRemoteFrames(shell.stdout)) {
        backoffMs = MIN_BACKOFF_MS;
        if (typeof frame !== "string") {
          await cursors[frame.file].writeOutput(frame.bytes, frame.offset);
          continue;
        }
        if (frame.startsWith("incomplete ")) {
          context.recorder.recordNotice(`output is missing here: ${remote.endpoint} could not write it to its disk`);
          continue;
        }
        hasAlreadyExited.resolve(frame !== "running");
        if (frame.startsWith("exit ")) return parseExitMessage(frame, context);
        if (frame === "lost") return createLostResult(`it has no process and no exit code on ${remote.endpoint}`);
      }
    }
  };
  const ended = recordUntilExit().catch((error) => createLostResult(error.message));
  const input = new RemoteInput(remote, ended);
  const job: Job = {
    process: null,
    ended,
    stop: createStopHandler(remote, ended),
    sendSignal: serializeSignals((signal) =>
      remote.executeScript(`forward_signal ${signal.replace("SIG", "")}`, { timeoutMs: REPLY_TIMEOUT_MS })
    ),
    writeInput: (bytes) => {
      const written = input.writeInput(bytes);
      return context.foreground && !input.isFull ? undefined : written;
    },
    closeInput: () => input.closeInput(),
    release: async ({ exitCode }) => {
      // A lost attempt keeps its directory, so that a delayed start script fails to create it and starts nothing.
      if (exitCode === null) await remote.executeScript("discard_secrets", { timeoutMs: BACKEND_TIMEOUT_MS });
      else if (await remote.removeRunDirectory()) context.saveBackendState({ hasRemoteDirectory: false });
    },
  };
  return { job, hasAlreadyExited: hasAlreadyExited.promise };
}

/** Converts the result `message` of `follow_output`, and logs a notice if a process can still write output. */
function parseExitMessage(message: string, { recorder }: JobContext): ExitResult {
  const [, exitCode, ageSeconds, ...flags] = message.split(" ");
  if (flags.includes("open")) recorder.recordNotice(OPEN_OUTPUT_NOTICE);
  return {
    exitCode: Number(exitCode),
    signal: null,
    reason: flags.includes("timeout") ? "timeout" : "exit",
    endedAt: Number(ageSeconds) >= MIN_EXIT_AGE_SECONDS ? Date.now() - Number(ageSeconds) * 1000 : undefined,
  };
}

function createLostResult(message: string): ExitResult {
  return { exitCode: null, signal: null, reason: "remote", message };
}
