import { LogFileReader } from "../../store/state/log_file_reader.ts";
import { connectToSupervisor } from "../ipc/socket.ts";
import { Emulator } from "../../terminal/emulator.ts";

/** Replay limit per request, about one second of CPU time. Only output faster than the emulator exceeds it. */
const MAX_REPLAY_BYTES = 32 << 20;

/** Entry point of the emulator process. Serves the supervisor of `runDirectory` until the connection closes. */
export async function serveEmulator(runDirectory: string): Promise<void> {
  using channel = await connectToSupervisor(runDirectory, { op: "emulator" });
  using log = new LogFileReader(runDirectory);
  let emulator: Emulator | undefined;
  for (let request; channel && (request = await channel.receiveMessage("advance"));) {
    const { screen, offset, want: replyOp } = request;
    if (!emulator || emulator.offset < screen.offset || emulator.offset > offset) emulator = new Emulator(screen);
    await emulator.replayLog(log, screen, offset, MAX_REPLAY_BYTES);
    await channel.send(
      replyOp === "cursor" ? { op: "cursor", ...emulator.cursor } : { op: replyOp, screen: emulator.createSnapshot() },
    );
  }
}
