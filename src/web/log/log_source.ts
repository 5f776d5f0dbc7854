import type { TextClient } from "../../client/text_client.ts";
import type { LineSearchQuery, LinesQuery, LinesReply, SearchReply, StepsReply } from "../../model/text_wire.ts";
import { retryRequest } from "../../client/retry.ts";
import { translatePattern } from "../../model/user_pattern.ts";

/** One run's rendered lines and steps. The methods have the semantics of the registry's routes. */
export interface LogSource {
  getLines(query: LinesQuery, signal: AbortSignal): Promise<LinesReply>;
  searchLines(query: LineSearchQuery, signal: AbortSignal): Promise<SearchReply>;
  getSteps(after: number, signal: AbortSignal): Promise<StepsReply>;
}

/** Returns the source that reads run `id` through `client`. It retries transient failures, except those of a search. */
export function createRemoteLogSource(client: TextClient, id: string): LogSource {
  return {
    getLines: (query, signal) => retryRequest(() => client.getLines(id, query, { signal }), { signal }),
    searchLines: (query, signal) => client.searchLines(id, query, { signal }),
    getSteps: (after, signal) => retryRequest(() => client.getSteps(id, after, { signal }), { signal }),
  };
}

/**
 * Returns the global regular expression for `query`.
 *
 * @throws {SyntaxError} If `query.regex` is set and `query.q` is invalid.
 */
export function compileSearchPattern({ q, regex, ignoreCase }: LineSearchQuery): RegExp {
  return new RegExp(regex ? translatePattern(q) : q.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), ignoreCase ? "gis" : "gs");
}

/** Returns the text of the lines numbered `first` to `last`, each with a line feed. */
export async function readLineRange(
  source: LogSource,
  first: number,
  last: number,
  signal: AbortSignal,
): Promise<string> {
  let text = "";
  for (let from = first; from <= last;) {
    const { lines } = await source.getLines({ from, limit: last - from + 1 }, signal);
    if (lines.length === 0) break;
    text += lines.map((line) => `${line.text}\n`).join("");
    from += lines.length;
  }
  return text;
}
