// Calls public_holiday as an MCP tool. Set CAPHOST_KEY, and CAPHOST_URL if the
// host is elsewhere; then run: npm ci && node client.ts
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

interface Calendar {
  days: { date: string; name: string; kind: string }[];
  working_days?: number;
}

const url = new URL("/v1/mcp", process.env.CAPHOST_URL ?? "http://127.0.0.1:8080");
const headers = { Authorization: `Bearer ${process.env.CAPHOST_KEY}` };
const client = new Client({ name: "holiday-client", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers } }));

const reply = await client.callTool({
  name: "public_holiday",
  arguments: { region: "CN", start_date: "2026-10-01", end_date: "2026-10-10" },
});
await client.close();
if (reply.isError) throw new Error(JSON.stringify(reply.content));

const { result } = reply.structuredContent as { result: Calendar };
for (const day of result.days) console.log(day.date, day.name, day.kind);
console.log(`${result.working_days} working days`);
