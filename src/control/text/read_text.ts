import type { RunReport } from "../../model/run_report.ts";
import type { LineBatch } from "../../text/rendering/line_batch.ts";
import { TruncatingBuffer } from "../../text/truncating_buffer.ts";
import type { RunController } from "../run_controller.ts";
import { assertOffsetInLog, getAttemptRange } from "./offset_range.ts";
import { type LineSelection, renderLog } from "./render_log.ts";

/** Options of {@linkcode readText}. */
export interface ReadTextOptions extends LineSelection {
  /** Limits `output` in UTF-8 bytes, by omitting its middle. Default and maximum: {@linkcode MAX_TEXT_BYTES}. */
  maxBytes?: number;
  /** Converts lines to the bytes of `output`, for example to add timestamps. */
  formatBatch?(batch: LineBatch): Promise<Uint8Array>;
}

/** The result of `logs --json`. */
export interface TextResult extends Pick<RunReport, "id" | "status" | "exitCode" | "activity"> {
  /** Plain text. */
  output: string;
  /** The `after` of the next read. */
  nextOffset: number;
  /** The size of what `maxBytes` removed from `output`. */
  omittedBytes: number;
}

/** The most text in one result, which is held in memory. */
export const MAX_TEXT_BYTES = 64 << 20;

/** A longer omitted range is not rendered, and its log bytes count as `omittedBytes`. */
const MAX_RENDERED_OMISSION_BYTES = 32 << 20;

/**
 * Returns the selected lines of `run`, as of its snapshot: call `reloadRun` first to include later output.
 *
 * @throws {RunwatchError} `usage`, if `after` is beyond the end of the log.
 */
export async function readText(run: RunController, options: ReadTextOptions = {}): Promise<TextResult> {
  const { id, status, exitCode, activity, logBytes } = run.report;
  assertOffsetInLog(options.after, logBytes);
  const maxBytes = Math.min(options.maxBytes ?? Infinity, MAX_TEXT_BYTES), buffer = new TruncatingBuffer(maxBytes);
  const nextOffset = Math.min(getAttemptRange(run.layout, options.attempt).to, logBytes);
  const suffixStart = nextOffset - MAX_RENDERED_OMISSION_BYTES / 4 - 8 * maxBytes;
  let skippedBytes = 0;
  for await (const batch of renderLog(run, options)) {
    buffer.append(await options.formatBatch?.(batch) ?? batch.bytes);
    const distance = suffixStart - batch.getEndOffset(batch.count - 1);
    if (!buffer.isTruncated || distance <= MAX_RENDERED_OMISSION_BYTES) continue;
    skippedBytes = distance;
    break;
  }
  if (skippedBytes > 0) {
    buffer.skip(skippedBytes);
    for await (const batch of renderLog(run, { ...options, tail: undefined, after: suffixStart })) {
      buffer.append(await options.formatBatch?.(batch) ?? batch.bytes);
    }
  }
  const { text: output, omittedBytes } = buffer.toResult();
  return { id, output, nextOffset, omittedBytes, status, exitCode, activity };
}
