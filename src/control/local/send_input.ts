import { RunwatchError } from "../../model/errors.ts";
import { isLive, type Run } from "../../model/run.ts";
import { MAX_INPUT_BYTES } from "../../model/typed_input.ts";
import { encodePlainInput } from "../../supervisor/input/input_steps.ts";
import { toBytes } from "../../text/bytes.ts";
import { formatSize } from "../../text/units.ts";
import { connectToSupervisor } from "../../supervisor/ipc/socket.ts";
import { getDisplayName } from "../display_name.ts";
import { raceAbort } from "../race_abort.ts";
import type { SendInputOptions } from "../run_controller.ts";

/**
 * Sends `input` to the supervisor in `runDirectory`, and returns the log offset before the write.
 *
 * @throws {RunwatchError} `refused`, if no supervisor is listening.
 */
export async function sendInput(
  runDirectory: string,
  run: Run,
  { signal, ...input }: SendInputOptions,
): Promise<number> {
  signal?.throwIfAborted();
  const text = encodePlainInput(input, run.terminal ? "\r" : "\n");
  if (toBytes(input.text ?? "").length > MAX_INPUT_BYTES) {
    throw new RunwatchError(
      "refused",
      `Cannot send input: the text exceeds ${formatSize(MAX_INPUT_BYTES)}; pass a file instead.`,
    );
  }
  using channel = await connectToSupervisor(runDirectory, { op: "send", text, input });
  const reply = channel && await raceAbort(channel.receiveMessage("sent"), signal);
  if (reply) return reply.offset;
  const name = getDisplayName(run), { status } = run.state;
  const cause = isLive(status)
    ? "it is not running on this machine"
    : `it is not running, and has already ended as "${status}"`;
  throw new RunwatchError(
    "refused",
    `Cannot send input to run "${name}": ${cause}; see "runwatch status ${run.id}".`,
  );
}
