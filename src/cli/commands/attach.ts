import { buildCommand } from "@stricli/core";
import { type ControlKey, parseDetachKey } from "../../terminal/control_key.ts";
import { attachToRun } from "../attach/attach_to_run.ts";
import {
  createCommandDocs,
  defineBooleanFlag,
  defineValueFlag,
  REGISTRY_FLAG,
  SINGLE_RUN_POSITIONAL,
} from "../flags.ts";
import { formatLinoBlock } from "../format/links_notation.ts";
import { FORMAT_FLAGS, type FormatFlags, formatJson, getOutputFormat } from "../format/output_format.ts";
import { writeStdout } from "../print.ts";

interface AttachFlags extends FormatFlags {
  readOnly: boolean;
  detachKey?: ControlKey;
  registry?: string;
}

export default buildCommand({
  docs: createCommandDocs("Attach to a live run; Ctrl-\\ detaches", "attach build", "attach build --read-only"),
  parameters: {
    positional: SINGLE_RUN_POSITIONAL,
    flags: {
      readOnly: defineBooleanFlag("Forward no input, signal or resize"),
      detachKey: defineValueFlag("KEY", "The key that detaches (default: ctrl-\\)", parseDetachKey),
      ...FORMAT_FLAGS,
      registry: REGISTRY_FLAG,
    },
    aliases: { r: "readOnly" },
  },
  async func(flags: AttachFlags, reference: string): Promise<void> {
    const { code, attached } = await attachToRun(reference, flags);
    Deno.exitCode = code;
    if (code !== 0 || !(flags.json || flags.outputFormat)) return;
    const format = getOutputFormat(flags);
    if (format === "text") writeStdout(`${attached.message}\n`);
    else writeStdout(`${format === "json" ? formatJson(attached) : formatLinoBlock("executionAttach", attached)}\n`);
  },
});
