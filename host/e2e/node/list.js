// Usage: node list.js URL KEY
// Prints how many tools each official client loads. A client compiles every outputSchema as it does so.
import { eachClient } from "./clients.js";

const [url, key] = process.argv.slice(2);
await eachClient(url, key, async (client) => console.log((await client.listTools()).tools.length));
