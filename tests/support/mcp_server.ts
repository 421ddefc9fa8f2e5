// A stdio MCP server. It describes itself and its tools as the JSON file named by its argument says.
// While that file says `"late": true`, it does not answer pi's greeting.

import { createInterface } from "node:readline";
import process from "node:process";

const read = () => JSON.parse(Deno.readTextFileSync(Deno.args[0]));
const send = (message: object) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

createInterface(process.stdin).on("close", () => Deno.exit()).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") {
    while (read().late) await new Promise((resolve) => setTimeout(resolve, 10));
    const { protocolVersion } = params;
    const serverInfo = { name: "tickets", version: "1" };
    const capabilities = { tools: { listChanged: true } };
    send({ id, result: { protocolVersion, serverInfo, capabilities, instructions: "Finds tickets by number." } });
  } else if (method === "tools/list") {
    const tool = { name: "find", description: read().description ?? "Finds one.", inputSchema: { type: "object" } };
    const inputSchema = { type: "object", properties: { id: { type: "number" } }, required: ["id"] };
    const more = read().more ? [{ name: "close", description: "Closes one for good.", inputSchema }] : [];
    send({ id, result: { tools: [tool, ...more] } });
  } else if (method === "tools/call") {
    send({ method: "notifications/tools/list_changed" });
    send({ id, result: { content: [{ type: "text", text: `${params.name} ${JSON.stringify(params.arguments)}` }] } });
  } else if (id !== undefined) send({ id, result: {} });
});
