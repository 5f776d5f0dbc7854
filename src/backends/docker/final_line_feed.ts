/**
 * Before 23.0, `docker logs` omits the line feed after a long line, although the file of the `local` driver records
 * whether there was one. A container that is never started makes that file readable with `docker cp`.
 *
 * @module
 */
// deno-lint-ignore-file no-control-regex -- it matches protocol buffers
import { runSubprocess } from "../../os/subprocess.ts";
import type { OutputStreamName } from "../../supervisor/job.ts";
import { BACKEND_TIMEOUT_MS } from "../timeouts.ts";
import type { ContainerEngine, ContainerInfo } from "./container_engine.ts";

/** `$0` is the client, `$1` the container and `$2` its image. It prints the last 1 MiB of an archive of the file. */
const READ_SCRIPT = `directory=$("$0" info --format {{.DockerRootDir}})/containers/$1/local-logs &&
reader_id=$("$0" create --mount "type=bind,readonly,source=$directory,target=/runwatch-log" "$2" true) || exit
"$0" cp "$reader_id:/runwatch-log/container.log" - | tail -c 1048576
"$0" rm --volumes "$reader_id" >/dev/null`;

/** The fields of an entry that follow a part of a long line. Group 1 is present if a line feed ended that part. */
const PARTIAL_METADATA_PATTERN = /\x20\x01\x2a.(\x08\x01)?\x12\x40[0-9a-f]{64}\x18/s;

/** Returns whether the long line that ends `stream` of a stopped container had a line feed, or undefined on failure. */
export async function hasFinalLineFeed(
  engine: ContainerEngine,
  { Id, Image }: ContainerInfo,
  stream: OutputStreamName,
): Promise<boolean | undefined> {
  const argv = ["/bin/sh", "-c", READ_SCRIPT, engine.program, Id, Image];
  const { stdout } = await runSubprocess(argv, engine.packageName, {
    env: engine.clientEnv,
    timeoutMs: BACKEND_TIMEOUT_MS,
  });
  const entryIndex = stdout.lastIndexOf(`\x0a\x06${stream}\x10`);
  const match = entryIndex < 0 ? null : PARTIAL_METADATA_PATTERN.exec(stdout.slice(entryIndex));
  return match ? match[1] !== undefined : undefined;
}
