// Usage: node holidays.js URL KEY ARGUMENTS
// Calls public_holiday twice with one id through each official client, and
// prints a line of what each saw. The clients check results against outputSchema.
import { eachClient } from "./clients.js";

const [url, key, text] = process.argv.slice(2);
await eachClient(url, key, async (client, name, version) => {
  const { tools } = await client.listTools();
  const call = { name: "public_holiday", arguments: { ...JSON.parse(text), invocation_id: name } };
  const first = await client.callTool(call);
  const again = await client.callTool(call);
  const code = again.isError && JSON.parse(again.content[0].text).error_code;
  console.log(name, version, tools.length, first.structuredContent.result.working_days, code);
});
