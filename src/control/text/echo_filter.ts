/** Blanks the lines that only repeat typed input, so that a pattern matches the reply and not the echo. */
export class EchoFilter {
  /** The lines of input whose echo has not been seen. */
  readonly #expectedLines: string[];
  /** The last line of the prompt, which a line editor may print again before the echo. */
  readonly #prompt: string;
  #hasSeenEcho = false;

  constructor({ text, prompt }: { text: string; prompt?: string | null }) {
    this.#expectedLines = text.split(/[\r\n]+/).map((line) => line.trim()).filter(Boolean).reverse();
    this.#prompt = (prompt ?? "").trimEnd().split("\n").at(-1)!.trim();
  }

  /** Filters `text`, whose lines are final and are not passed again. It keeps the line feeds. */
  consumeLines(text: string): string {
    if (this.#expectedLines.length === 0) return text;
    return text.replace(/.+/g, (line) => {
      if (this.#isEcho(line)) {
        this.#hasSeenEcho = true;
        this.#expectedLines.pop();
        return "";
      }
      // A reply that precedes any echo means that echo is off.
      if (!this.#hasSeenEcho && line.trim()) this.#expectedLines.length = 0;
      return line;
    });
  }

  /** Filters `text`, whose lines may still change, and may end in part of an echo. */
  previewLines(text: string): string {
    if (this.#expectedLines.length === 0) return text;
    const filter = new EchoFilter({ text: this.#expectedLines.toReversed().join("\n"), prompt: this.#prompt });
    filter.#hasSeenEcho = this.#hasSeenEcho;
    const lastLineStart = text.lastIndexOf("\n") + 1, lastLine = text.slice(lastLineStart);
    const finishedLines = filter.consumeLines(text.slice(0, lastLineStart));
    const isEcho = filter.#isEcho(lastLine) || filter.#expectedLines.at(-1)?.startsWith(this.#removePrompt(lastLine));
    return isEcho ? finishedLines : finishedLines + lastLine;
  }

  /** Applies {@linkcode previewLines} to each line of `text` alone, as if it were unfinished. */
  previewEachLine(text: string): string {
    return this.#expectedLines.length === 0 ? text : text.replace(/[^\n]+/g, (line) => this.previewLines(line));
  }

  #isEcho(line: string): boolean {
    const expectedLine = this.#expectedLines.at(-1);
    if (expectedLine === undefined) return false;
    // After the first line, the program may print a different prompt.
    return this.#hasSeenEcho
      ? line.trimEnd().endsWith(expectedLine)
      : [line.trim(), this.#removePrompt(line)].includes(expectedLine);
  }

  #removePrompt(line: string): string {
    const text = line.trim();
    return text.startsWith(this.#prompt) ? text.slice(this.#prompt.length).trim() : text;
  }
}
