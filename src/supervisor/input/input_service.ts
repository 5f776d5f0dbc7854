import { RunwatchError } from "../../model/errors.ts";
import { assertQuestionIsOpen, type TypedInput } from "../../model/typed_input.ts";
import type { ActivityMonitor } from "../activity/activity_monitor.ts";
import type { ViewerSet } from "../viewing/viewer_set.ts";
import type { RunRecordWriter } from "../run_record_writer.ts";
import { InputWriter } from "./input_writer.ts";

/** The supervisor components that typed input needs. */
export interface InputContext {
  recorder: { readonly offset: number };
  viewers: ViewerSet;
  activityMonitor: ActivityMonitor;
  recordWriter: RunRecordWriter;
}

const writers = new WeakMap<object, InputWriter>();

/**
 * Types `input` into the command, and resolves to the log offset before it. `delivered` is as in `InputWriter.write`.
 *
 * @throws {RunwatchError} `refused`, if the command takes no input, or the question that `input` answers has gone.
 */
export async function typeInput(
  { recorder, viewers: { job, screen }, recordWriter, activityMonitor }: InputContext,
  input: TypedInput,
): Promise<{ offset: number; delivered: Promise<void> }> {
  if (!job?.writeInput) {
    throw new RunwatchError("refused", "Cannot send input: the run has no terminal; start it with -d or --tty.");
  }
  const writer = writers.getOrInsertComputed(job, () =>
    new InputWriter({
      write: (bytes) => job.writeInput!(bytes),
      terminalPath: job.terminalPath,
      getMode: screen && (() => screen.modes.getInputMode()),
    }));
  let offset = 0;
  using typing = new DisposableStack();
  const { delivered } = await writer.write(input, () => {
    assertQuestionIsOpen(input, recordWriter.run.activity);
    offset = recorder.offset;
    typing.use(activityMonitor.beginInput());
  });
  const pendingTyping = typing.move();
  delivered.catch(() => {}).then(() => pendingTyping.dispose());
  return { offset, delivered };
}
