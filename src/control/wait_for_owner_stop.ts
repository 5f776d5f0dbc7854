import { RunwatchError } from "../model/errors.ts";
import type { RunReport } from "../model/run_report.ts";
import { getDisplayName } from "./display_name.ts";
import type { RunController, StopRunOptions } from "./run_controller.ts";
import { waitUntil } from "./wait_until.ts";

/** Time beyond the stop's `timeoutMs` for the owner to receive the request and to report the result. */
const REPORT_TIMEOUT_MS = 10_000;

/**
 * Waits for the end of a run after a stop request was sent to its owner, which is a registry client.
 *
 * @throws {RunwatchError} `unavailable`, if the owner reports no result in time.
 */
export async function waitForOwnerStop(
  run: RunController,
  { timeoutMs, signal }: StopRunOptions & { timeoutMs: number },
): Promise<RunReport> {
  const result = await waitUntil(run, { timeoutMs: timeoutMs + REPORT_TIMEOUT_MS, signal });
  if (result.condition === "exit" && result.report.status !== "lost") return result.report;
  const name = getDisplayName(run.report);
  throw new RunwatchError(
    "unavailable",
    `Cannot confirm the stop of run "${name}": its owner has not responded, so it may still be running; check its host.`,
  );
}
