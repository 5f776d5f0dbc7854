import type { Route } from "../route.ts";
import { APPEND_EVENTS_ROUTE } from "./append_events.ts";
import { APPEND_OUTPUT_ROUTE } from "./append_output.ts";
import { CONTROL_ROUTES } from "./control.ts";
import { CREDENTIAL_ROUTES } from "./credentials.ts";
import { INPUT_ROUTES } from "./input.ts";
import { LIST_SESSIONS_ROUTE } from "./list_sessions.ts";
import { READ_OVERVIEW_ROUTE } from "./read_overview.ts";
import { READ_SESSION_ROUTES } from "./read_session.ts";
import { READ_TEXT_ROUTES } from "./read_text.ts";
import { READ_TIMES_ROUTE } from "./read_times.ts";
import { STREAM_ROUTE } from "./stream.ts";
import { WRITE_SESSION_ROUTES } from "./write_session.ts";

/** Every route that requires a credential. */
export const ROUTES: Route[] = [
  STREAM_ROUTE,
  READ_OVERVIEW_ROUTE,
  LIST_SESSIONS_ROUTE,
  ...WRITE_SESSION_ROUTES,
  ...READ_SESSION_ROUTES,
  ...READ_TEXT_ROUTES,
  READ_TIMES_ROUTE,
  APPEND_EVENTS_ROUTE,
  APPEND_OUTPUT_ROUTE,
  ...CONTROL_ROUTES,
  ...INPUT_ROUTES,
  ...CREDENTIAL_ROUTES,
];
