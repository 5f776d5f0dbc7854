import { toBytes } from "../../text/bytes.ts";
import { formatMaskedText, maskText } from "../../model/masked_text.ts";
import { getRunDirectory } from "../../store/state/state_directory.ts";
import { getLogPath } from "../../store/state/log_segments.ts";
import type { LaunchRequest } from "../../supervisor/launch.ts";
import { writeToSharedDescriptor } from "../../os/descriptor.ts";
import { findSecrets } from "../../supervisor/command_spec.ts";
import { toExitCode } from "../exit_code.ts";
import { startDetached, startInForeground } from "../start_attempt.ts";
import type { StartCommandInvocation } from "./arguments.ts";
import { formatTimestamp } from "./supervisor_hooks.ts";
import { createLaunchRequest } from "./launch_request.ts";

/** Formats the non-null `fields` as one group of the launch block, followed by its separator line. */
function formatFieldGroup(fields: Record<string, unknown>): string {
  const lines = Object.entries(fields).filter(([, value]) => value != null);
  return `${lines.map(([label, value]) => `│ ${label.padEnd(10)}${value}\n`).join("")}│\n`;
}

function formatIsolationGroup({ backend, name, commandSpec: { options, startCommand } }: LaunchRequest): string {
  if (backend === "pty") return "";
  const location = backend === "docker"
    ? { image: options.image, container: name }
    : { [backend === "ssh" ? "endpoint" : backend]: options.endpoint ?? name };
  return formatFieldGroup({ isolation: backend, mode: startCommand!.isolationMode, ...location });
}

/** Launches `script`, prints the launch block's header and footer around its output, and returns the exit code. */
export async function launchExecution(options: StartCommandInvocation["options"], script: string): Promise<number> {
  const request = await createLaunchRequest(options, script);
  const { id: session, stateDirectory } = request;
  // Write errors are ignored, so that a closed stdout affects neither the launch nor the exit code.
  const writeBlock = (text: string): unknown => writeToSharedDescriptor(1, toBytes(text));
  const command = formatMaskedText(maskText(script, findSecrets(request.commandSpec, request.callerEnv)));
  const startTime = Date.now();
  // Start before printing the header, so that a failed launch prints no session id for the caller to parse.
  if (options.detached) await startDetached(request);
  const startGroup = formatFieldGroup({ session, start: formatTimestamp(startTime) });
  const isolationGroup = formatIsolationGroup(request);
  await writeBlock(`${startGroup}${isolationGroup}$ ${command}\n\n`);
  let exitCode = 0;
  if (!options.detached) {
    const outcome = await startInForeground(request);
    if (!outcome) return 0;
    exitCode = toExitCode(outcome);
  }
  const finishTime = Date.now(), durationSeconds = (finishTime - startTime) / 1000;
  const duration = `${durationSeconds.toFixed(durationSeconds < 10 ? 3 : durationSeconds < 100 ? 2 : 1)}s`;
  const resultGroup = formatFieldGroup({ finish: formatTimestamp(finishTime), duration, exit: exitCode });
  const logPath = getLogPath(getRunDirectory(stateDirectory, session));
  const logGroup = formatFieldGroup({ log: logPath, session }).replace(/│\n$/, "");
  await writeBlock(`\n${exitCode === 0 ? "✓" : "✗"}\n${resultGroup}${isolationGroup}${logGroup}`);
  return exitCode;
}
