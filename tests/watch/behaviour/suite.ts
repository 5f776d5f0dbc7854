import "./follow.ts";
import "./upload.ts";
import "./open.ts";
import "./outage.ts";
import "./hanzo.ts";
import "./relay.ts";
import "./run_command.ts";

export { testCases } from "./harness.ts";
