import { join } from "node:path";
import type { Options, Pi } from "./pi.ts";
import { ROOT } from "./sandbox.ts";

/** The files that configure the test MCP server, as "tickets". It reads `state` from tickets.json. */
export function mcpFiles(exposure: string, state: object = {}): Options["files"] {
  const args = ["run", "-A", "--no-config", join(ROOT, "tests/support/mcp_server.ts"), "../tickets.json"];
  return {
    "agent/mcp.json": { mcpServers: { tickets: { command: Deno.execPath(), args, exposure } } },
    "tickets.json": state,
  };
}

/** Lets a late server answer, and waits until pi has its tool. */
export async function connectMcpServer(pi: Pi): Promise<void> {
  pi.box.write("tickets.json", {});
  await pi.awaitTool("mcp__tickets__find");
}
