import type { IParser } from "@xterm/headless";

/** xterm.js loops over the count of these CSI sequences without yielding. */
const REPEATING_FINALS = "bILMSTZ", MAX_REPEAT_COUNT = 9999;

/** Makes a terminal's `parser` ignore a sequence whose repeat count would block the thread. */
export function limitRepeatCounts(parser: Pick<IParser, "registerCsiHandler">): void {
  for (const final of REPEATING_FINALS) {
    parser.registerCsiHandler({ final }, ([count]) => Number(count) > MAX_REPEAT_COUNT);
  }
}
