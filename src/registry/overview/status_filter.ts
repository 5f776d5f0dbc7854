import { z } from "zod";
import { ALL_STATUSES, STATUSES } from "../../model/run.ts";
import type { RunFilter } from "../../store/store.ts";
import { INVALID_STATUS_MESSAGE } from "../request_schemas.ts";

/** The `status` parameter of a list. */
export const STATUS_PARAMETER = z.enum([...ALL_STATUSES, "live", "waiting"], INVALID_STATUS_MESSAGE).optional();

/** Returns the conditions of a `status` parameter. `error` includes `lost`, whose wire status is `error`. */
export function toStatusFilter(status: z.infer<typeof STATUS_PARAMETER>): RunFilter {
  if (status === "waiting") return { statuses: STATUSES.live, isWaiting: true };
  if (status === "live") return { statuses: STATUSES.live };
  return { statuses: status && (status === "error" ? ["error", "lost"] : [status]) };
}
