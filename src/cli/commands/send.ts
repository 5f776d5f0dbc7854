import { buildCommand } from "@stricli/core";
import type { RunController } from "../../control/run_controller.ts";
import { RunwatchError } from "../../model/errors.ts";
import { MAX_INPUT_BYTES, type TypedInput } from "../../model/typed_input.ts";
import { parsePattern } from "../../model/user_pattern.ts";
import { formatSize, parseDuration } from "../../text/units.ts";
import { createCommandDocs, defineBooleanFlag, defineRepeatedFlag, defineValueFlag, RUN_PARAMETER } from "../flags.ts";
import { formatJson } from "../format/output_format.ts";
import { writeStdout } from "../print.ts";
import { openLocalClient, openSelectedClient } from "../run_client.ts";

interface SendFlags {
  noEnter: boolean;
  key?: readonly string[];
  stdin: boolean;
  wait: boolean;
  for?: RegExp;
  timeout?: number;
  json: boolean;
  registry?: string;
}

/** Reads stdin as text. Its final line ending is dropped if `appendsEnter` is set, as Enter replaces it. */
async function readStdinText(appendsEnter: boolean): Promise<string> {
  let text = "";
  for await (const chunk of Deno.stdin.readable.pipeThrough(new TextDecoderStream())) {
    if ((text += chunk).length <= MAX_INPUT_BYTES) continue;
    throw new RunwatchError("refused", `Cannot send input: stdin exceeds ${formatSize(MAX_INPUT_BYTES)}.`);
  }
  return appendsEnter ? text.replace(/\r?\n$/, "") : text;
}

async function sendAndPrintReply(run: RunController, input: TypedInput, flags: SendFlags): Promise<void> {
  const { sendAndWait } = await import("../../control/send_and_wait.ts");
  const { readText } = await import("../../control/text/read_text.ts");
  const { reportWaitResult } = await import("../report_wait_result.ts");
  const result = await sendAndWait(run, { ...input, pattern: flags.for, timeoutMs: flags.timeout });
  const reply = await readText(await run.reloadRun(), { after: result.inputOffset });
  writeStdout(flags.json ? `${formatJson({ ...reply, condition: result.condition })}\n` : reply.output);
  Deno.exitCode = reportWaitResult(result, flags);
}

export default buildCommand({
  docs: createCommandDocs(
    "Type into a run, and print the preceding log offset, or with --wait the reply",
    "send repl '6 * 7' --wait",
    "send menu --key Down --key Enter",
    "send server --key ctrl-c",
  ),
  parameters: {
    positional: {
      kind: "tuple",
      parameters: [RUN_PARAMETER, {
        placeholder: "TEXT",
        brief: "The input. Put -- before text that starts with -",
        parse: String,
        optional: true,
      }],
    },
    flags: {
      noEnter: defineBooleanFlag("Do not append Enter"),
      key: defineRepeatedFlag(
        "KEY",
        "Press this key after the text, in place of Enter: Enter, Escape, Tab, Up, F5, ctrl-c",
      ),
      stdin: defineBooleanFlag("Read the text from stdin, which keeps it out of the process list"),
      wait: defineBooleanFlag("Wait for the next question or the end, and print the reply"),
      for: defineValueFlag("REGEX", "Like --wait, and also stop waiting once the reply matches", parsePattern),
      timeout: defineValueFlag(
        "DURATION",
        "Limit the wait for the reply, and for the command to read (default: none; 10s)",
        parseDuration,
      ),
      json: defineBooleanFlag("Like --wait, and print the reply as JSON"),
      registry: defineValueFlag("URL", "Type through this registry; RUNWATCH_URL alone does not select one", String),
    },
    aliases: { k: "key", w: "wait" },
  },
  async func(flags: SendFlags, reference: string, argument?: string): Promise<void> {
    const { key: keys = [] } = flags, appendEnter = !flags.noEnter && keys.length === 0;
    if (flags.stdin ? argument !== undefined : argument === undefined && keys.length === 0) {
      throw new RunwatchError(
        "usage",
        `Pass the input as TEXT or with --stdin, or pass --key; see "runwatch send --help".`,
      );
    }
    const text = flags.stdin ? await readStdinText(appendEnter) : argument;
    const input = { text, keys, appendEnter, stallTimeoutMs: flags.timeout };
    using client = flags.registry === undefined ? openLocalClient() : await openSelectedClient(flags);
    const run = await client.getRun(reference);
    if (flags.wait || flags.for || flags.json) await sendAndPrintReply(run, input, flags);
    else writeStdout(`${await run.sendInput(input)}\n`);
  },
});
