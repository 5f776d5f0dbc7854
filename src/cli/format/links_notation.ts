/**
 * Links Notation, in the layout that start-command prints.
 *
 * @module
 */

/** Formats a scalar. There are no backslash escapes: the less frequent quote character delimits it, and is doubled. */
export function formatLinoValue(value: unknown): string {
  const text = String(value);
  if (!/[ \r\n:()"']/.test(text)) return text;
  const [doubleQuoteCount, singleQuoteCount] = ['"', "'"].map((quote) => text.split(quote).length - 1);
  const quote = doubleQuoteCount < singleQuoteCount || doubleQuoteCount === 0 ? '"' : "'";
  return quote + text.replaceAll(quote, quote + quote) + quote;
}

function formatFields(record: object, indent: string): string[] {
  return Object.entries(record).flatMap(([key, value]) => {
    if (value === null || value === undefined) return [];
    if (typeof value !== "object") return [`${indent}${key} ${formatLinoValue(value)}`];
    if (!Array.isArray(value)) {
      const childLines = formatFields(value, indent + (key === "options" ? "  " : "    "));
      return childLines.length > 0 ? [indent + key, ...childLines] : [];
    }
    if (value.length === 0) return [`${indent}${key} ()`];
    const itemLines = value.flatMap((item) =>
      item && typeof item === "object" ? formatFields(item, `${indent}    `) : [`${indent}    ${formatLinoValue(item)}`]
    );
    return [indent + key, `${indent}  (`, ...itemLines, `${indent}  )`];
  });
}

/** Formats a `header` line, followed by the non-null fields of `record`. */
export function formatLinoBlock(header: string, record: object, indent = ""): string {
  return [indent + header, ...formatFields(record, `${indent}  `)].join("\n");
}

/** Formats a `header` line, the fields of `summary`, and `blocks` under the key `records`. */
export function formatLinoList(header: string, summary: object, blocks: string[]): string {
  const records = blocks.map((block) => `\n    ${block.replaceAll("\n", "\n    ")}`).join("");
  return `${formatLinoBlock(header, summary)}\n  records${records || " ()"}`;
}
