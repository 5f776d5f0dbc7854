import { buildCommand } from "@stricli/core";
import type { McpServerOptions } from "../../mcp/serve_mcp.ts";
import { createCommandDocs, defineBooleanFlag, defineValueFlag, parseGroup } from "../flags.ts";
import { printDiagnostic } from "../print.ts";
import { createProcessContext } from "../run_client.ts";

export default buildCommand({
  docs: createCommandDocs("Serve runs to an AI agent, over MCP on stdio", "mcp", "mcp --all --read-only"),
  parameters: {
    flags: {
      group: defineValueFlag(
        "GROUP",
        "Start and reach the runs of this group (default: the working directory)",
        parseGroup,
      ),
      all: defineBooleanFlag("Reach every run, not only the group's"),
      readOnly: defineBooleanFlag("Offer only the tools that read"),
      stopOnExit: defineBooleanFlag("Stop the runs that this server started when it exits or is killed"),
    },
  },
  async func(flags: Required<Omit<McpServerOptions, "group">> & { group?: string }): Promise<void> {
    const { serveMcp } = await import("../../mcp/serve_mcp.ts");
    // The default callback retains each message, which a long-lived process must not.
    await serveMcp(Object.assign(createProcessContext(), { onWarning: printDiagnostic }), flags);
  },
});
