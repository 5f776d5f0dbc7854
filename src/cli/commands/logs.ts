import { buildCommand } from "@stricli/core";
import { readSelectedOutput } from "../../control/read_selected_output.ts";
import { assertOffsetInLog } from "../../control/text/offset_range.ts";
import { RunwatchError } from "../../model/errors.ts";
import { parseSize } from "../../text/units.ts";
import {
  createCommandDocs,
  defineBooleanFlag,
  defineValueFlag,
  parseCount,
  REGISTRY_FLAG,
  SINGLE_RUN_POSITIONAL,
} from "../flags.ts";
import { writeStdout } from "../print.ts";
import { printOutput } from "../print_output.ts";
import { openSelectedClient } from "../run_client.ts";

interface LogsFlags {
  follow: boolean;
  tail?: number;
  after?: number;
  attempt?: number | "last";
  plain: boolean;
  timestamps: boolean;
  maxBytes?: number;
  json: boolean;
  screen: boolean;
  registry?: string;
}

function parseAttempt(text: string): number | "last" {
  if (text.trim().toLowerCase() === "last") return "last";
  if (/^0*[1-9]\d{0,8}$/.test(text.trim())) return Number(text);
  throw new RunwatchError("usage", `"${text}" is not an attempt; use a number from 1, or "last".`);
}

/** Throws a `usage` error if `flags` has `name` and one of `otherNames`. */
function assertExclusive(flags: LogsFlags, name: keyof LogsFlags, otherNames: (keyof LogsFlags)[]): void {
  const isFlagSet = (key: keyof LogsFlags): boolean => flags[key] !== undefined && flags[key] !== false;
  const otherName = isFlagSet(name) && otherNames.find(isFlagSet)?.replace(/[A-Z]/g, "-$&").toLowerCase();
  if (otherName) throw new RunwatchError("usage", `Cannot combine --${name} with --${otherName}; omit one of them.`);
}

export default buildCommand({
  docs: createCommandDocs(
    "Print a run's output",
    "logs build",
    "logs build -f --tail 20",
    "logs build --json --after 4096 --max-bytes 16K",
    "logs editor --screen",
  ),
  parameters: {
    positional: SINGLE_RUN_POSITIONAL,
    flags: {
      follow: defineBooleanFlag("Print new output until the run ends"),
      tail: defineValueFlag("N", "Start at the last N lines", parseCount),
      after: defineValueFlag("OFFSET", "Print only output after this log offset, such as a nextOffset", parseCount),
      attempt: defineValueFlag("N|last", "Print only this attempt", parseAttempt),
      plain: defineBooleanFlag("Print the text as it was shown, without colours or overwritten frames"),
      timestamps: defineBooleanFlag("Print plain lines, each after the time at which it was printed"),
      maxBytes: defineValueFlag("SIZE", "Print at most this much plain text: its start and its end", parseSize),
      json: defineBooleanFlag("Print the plain text, the next offset and the run's status as JSON"),
      screen: defineBooleanFlag("Print the current screen as text"),
      registry: REGISTRY_FLAG,
    },
    aliases: { f: "follow", n: "tail", t: "timestamps" },
  },
  async func(flags: LogsFlags, reference: string): Promise<void> {
    assertExclusive(flags, "screen", ["follow", "tail", "after", "attempt", "timestamps", "maxBytes", "json"]);
    assertExclusive(flags, "follow", ["maxBytes", "json"]);
    using client = await openSelectedClient(flags);
    const run = await client.getRun(reference);
    if (flags.screen) return writeStdout(`${await run.readScreen()}\n`);
    assertOffsetInLog(flags.after, run.report.logBytes);
    const isText = flags.plain || flags.timestamps || flags.json || flags.maxBytes !== undefined;
    if (isText) await (await import("../print_text.ts")).printText(run, flags);
    else await printOutput(readSelectedOutput(run, flags));
  },
});
