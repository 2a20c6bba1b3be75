import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

// Connects each official client in turn, and gives it to use with its name and its version of the protocol.
export async function eachClient(url, key, use) {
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
    await use(client, name, transport.protocolVersion);
    client.onerror = undefined;
    await client.close();
  }
}
