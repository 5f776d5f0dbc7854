import type { RunController, SendInputOptions, WaitOptions, WaitResult } from "./run_controller.ts";

/**
 * Types into `run`, then waits for its next question, `pattern`, its end or `timeoutMs`. Neither the previous question
 * nor the echo of the input ends the wait. The reply is the text after `inputOffset`.
 */
export async function sendAndWait(
  run: RunController,
  { pattern, timeoutMs, ...input }: SendInputOptions & Pick<WaitOptions, "pattern" | "timeoutMs">,
): Promise<WaitResult & { inputOffset: number }> {
  const startTime = performance.now(), { signal } = input;
  const inputOffset = await run.sendInput(input);
  const result = await run.waitUntil({
    pattern,
    forInput: true,
    afterOffset: inputOffset,
    echo: { text: input.text ?? "", prompt: run.report.activity?.prompt },
    timeoutMs: timeoutMs === undefined ? undefined : timeoutMs - (performance.now() - startTime),
    signal,
  });
  return { ...result, inputOffset };
}
