import { buildCommand } from "@stricli/core";
import { createCommandDocs, GROUP_FLAG, MULTIPLE_RUNS_POSITIONAL, REGISTRY_FLAG } from "../flags.ts";
import { stopAndPrintStatus } from "./stop.ts";

export default buildCommand({
  docs: createCommandDocs("Kill a run's process tree immediately", "terminate build", "terminate --group dev"),
  parameters: { positional: MULTIPLE_RUNS_POSITIONAL, flags: { group: GROUP_FLAG, registry: REGISTRY_FLAG } },
  func: (flags: { group?: string; registry?: string }, ...references: string[]) =>
    stopAndPrintStatus({ ...flags, timeout: 0 }, ...references),
});
