// Usage: node search.js URL KEY
// Finds a query and an action at ?tools=search through each official client,
// calls both, and prints a line of what each saw.
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, key] = process.argv.slice(2);
const info = { name: "test", version: "1" };

for (const [name, client, Transport] of [
  ["sdk", new Client(info), StreamableHTTPClientTransport],
  ["client", new v2.Client(info, { versionNegotiation: { mode: "auto" } }), v2.StreamableHTTPClientTransport],
]) {
  await client.connect(new Transport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${key}` } } }));
  const saw = [name, (await client.listTools()).tools.length];
  for (const query of ["drawing a chart", "发送邮件"]) {
    const [tool] = (await client.callTool({ name: "find_tools", arguments: { query, limit: 1 } })).structuredContent.tools;
    const own = { invocation_id: `${name}-${tool.name}`, by: name };
    const result = await client.callTool({ name: `call_${tool.effect}`, arguments: { name: tool.name, arguments: own } });
    saw.push(result.structuredContent.result.origin, result.content.map((block) => block.type).join("+"));
  }
  console.log(...saw);
  await client.close();
}
