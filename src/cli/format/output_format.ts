import { createEnumParser, defineBooleanFlag, defineValueFlag } from "../flags.ts";

/** The format of a subcommand's result. */
export type OutputFormat = "text" | "json" | "links-notation";

/** The parsed values of {@linkcode FORMAT_FLAGS}. */
export interface FormatFlags {
  json: boolean;
  outputFormat?: OutputFormat;
}

/** The flags that select an {@linkcode OutputFormat}. */
export const FORMAT_FLAGS = {
  json: defineBooleanFlag("Print JSON"),
  outputFormat: defineValueFlag(
    "FORMAT",
    "text, json or links-notation",
    createEnumParser("text", "json", "links-notation"),
  ),
};

/** Returns the selected format. `outputFormat` takes precedence over `json`. */
export function getOutputFormat({ json, outputFormat }: FormatFlags): OutputFormat {
  return outputFormat ?? (json ? "json" : "text");
}

/** Formats `value` as indented JSON. It also escapes DEL and the C1 controls, which `JSON.stringify` leaves raw. */
export function formatJson(value: unknown, indent = 2): string {
  return JSON.stringify(value, null, indent).replace(
    /[\x7f-\x9f]/g,
    (char) => `\\u00${char.charCodeAt(0).toString(16)}`,
  );
}

/** Formats `value` as one line of JSON Lines. */
export function formatJsonLine(value: unknown): string {
  return `${formatJson(value, 0)}\n`;
}
