// Follows the endpoint's order of calls with an official client, and prints
// what it reached. Arguments: the endpoint's URL, and the client to use.
const [url, kind] = process.argv.slice(1);

const { Client, StreamableHTTPClientTransport } =
  kind === "sdk"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");
const options = kind === "client-2026" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "reader", version: "1" }, options);
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

async function call(name, args) {
  const { content, isError } = await client.callTool({ name, arguments: args });
  if (isError) throw new Error(content[0].text);
  return JSON.parse(content[0].text);
}

const { tools } = await client.listTools();
const { platform } = (await call("docs_list_platforms", {})).items[0];
const { id } = (await call("docs_list_operations", { platform })).items[0];
const { method, path } = await call("docs_get_operation", { platform, opId: id });
const { slug } = (await call("docs_list_catalog", {})).items[0];
const { title } = await call("docs_get_tutorial", { slug });
console.log(client.getServerVersion().name, tools.length, method, path, title);
await client.close();
