// Usage: node holidays.js URL KEY ARGUMENTS
// Calls public_holiday twice with one id through each official client, and
// prints a line of what each saw. The clients check results against outputSchema.
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, key, text] = process.argv.slice(2);
const info = { name: "test", version: "1" };
const options = { requestInit: { headers: { Authorization: `Bearer ${key}` } } };

for (const [name, client, Transport] of [
  ["sdk", new Client(info), StreamableHTTPClientTransport],
  ["client-legacy", new v2.Client(info, { versionNegotiation: { mode: "legacy" } }), v2.StreamableHTTPClientTransport],
  ["client-auto", new v2.Client(info, { versionNegotiation: { mode: "auto" } }), v2.StreamableHTTPClientTransport],
]) {
  const transport = new Transport(new URL(url), options);
  client.onerror = (error) => console.log(name, error);
  await client.connect(transport);
  const { tools } = await client.listTools();
  const call = { name: "public_holiday", arguments: { ...JSON.parse(text), invocation_id: name } };
  const first = await client.callTool(call);
  const again = await client.callTool(call);
  const code = again.isError && JSON.parse(again.content[0].text).error_code;
  console.log(name, transport.protocolVersion, tools.length, first.structuredContent.result.working_days, code);
  client.onerror = undefined;
  await client.close();
}
