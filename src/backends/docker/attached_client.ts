import type { TerminalSize } from "../../model/run.ts";
import { DescriptorReader, DescriptorWriter } from "../../os/descriptor.ts";
import { enableRawMode, openPty, resizePty } from "../../os/pty.ts";
import { killSubprocess, spawnSubprocess, toSingleLine } from "../../os/subprocess.ts";
import type { Job, JobContext, OutputStreamName } from "../../supervisor/job.ts";
import type { ContainerEngine } from "./container_engine.ts";
import { LINE_FEED } from "../../text/bytes.ts";

/** A process of the engine's client that streams a container's output. */
export interface AttachedClient {
  /** Resolves after it has exited and its output is recorded, with no `exitCode` if a signal ended it. */
  closed: Promise<{ exitCode?: number; errorMessage: string }>;
  /** Kills the client. The container keeps running. */
  kill(): void;
}

/** Detach keys cannot be disabled, so this sets a sequence that is unlikely to be typed. */
const DETACH_KEYS_ARG = "--detach-keys=ctrl-^,ctrl-],ctrl-_,ctrl-^,ctrl-],ctrl-_,ctrl-@";

const READ_BUFFER_BYTES = 64 << 10;

/** Limit on the output read after the client exits. It exceeds the capacity of a pty. */
const MAX_DRAIN_BYTES = 2 << 20;

const CARRIAGE_RETURN = 13, END_OF_FILE = 4;

/** Starts a client with `args`, and passes the container's stdout and stderr to `recordOutput`. */
export function spawnPipedClient(
  engine: ContainerEngine,
  args: string[],
  recordOutput: JobContext["recordOutput"],
  stdin: "inherit" | "null" = "null",
): AttachedClient {
  const child = engine.spawnCommand(args, stdin);
  const copyStream = async (stream: OutputStreamName): Promise<void> => {
    for await (const bytes of engine.readClientStream(child, stream)) await recordOutput(bytes, stream);
  };
  return {
    closed: Promise.all([child.status, copyStream("stdout"), copyStream("stderr")])
      .then(([{ code, signal }]) => ({ exitCode: signal ? undefined : code, errorMessage: "" })),
    kill: () => killSubprocess(child),
  };
}

/**
 * The pty that a client requires to forward input and resizes to a container. It is not the client's controlling
 * terminal, so the client receives no SIGHUP to forward if the supervisor dies.
 */
export class ClientTerminal implements Pick<Job, "writeInput" | "closeInput" | "resize"> {
  readonly #engine: ContainerEngine;
  readonly #pty: ReturnType<typeof openPty>;
  readonly #writer: DescriptorWriter;
  #child?: Deno.ChildProcess;
  #hasPartialLine = false;

  constructor(engine: ContainerEngine, size: TerminalSize) {
    this.#engine = engine;
    this.#pty = openPty(size);
    // The container's terminal performs echo and line editing.
    enableRawMode(this.#pty.master);
    this.#writer = new DescriptorWriter(this.#pty.master);
  }

  /** Starts a client with `args` for `containerId` on this pty. The previous client must have exited. */
  spawnClient(args: string[], containerId: string, recordOutput: JobContext["recordOutput"]): AttachedClient {
    const engine = this.#engine;
    const argv = engine.buildRedirectedArgv(this.#pty.path, '<>"$0" >&0', [...args, DETACH_KEYS_ARG, containerId]);
    const child = this.#child = spawnSubprocess(argv, engine.packageName, { env: engine.clientEnv, stdin: "null" });
    const reader = new DescriptorReader(this.#pty.master, READ_BUFFER_BYTES, recordOutput);
    return {
      closed: child.output().then(async ({ code, signal, stderr }) => {
        await reader.drain(MAX_DRAIN_BYTES, 0);
        return { exitCode: signal ? undefined : code, errorMessage: toSingleLine(new TextDecoder().decode(stderr)) };
      }),
      kill: () => killSubprocess(child),
    };
  }

  readonly writeInput = (bytes: Uint8Array): Promise<void> | undefined => {
    this.#hasPartialLine = ![LINE_FEED, CARRIAGE_RETURN].includes(bytes.at(-1) ?? LINE_FEED);
    return this.#writer.write(bytes);
  };

  /** Sends the EOF character. After a partial line, the first one only flushes that line. */
  readonly closeInput = (): void => {
    this.#writer.write(new Uint8Array(this.#hasPartialLine ? [END_OF_FILE, END_OF_FILE] : [END_OF_FILE]));
  };

  readonly resize = (size: TerminalSize): void => {
    resizePty(this.#pty.master, size);
    if (this.#child) killSubprocess(this.#child, "SIGWINCH");
  };
}
