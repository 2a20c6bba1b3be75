// Gives each official client nothing but the URL. It prints each address that a person must visit.
import { once } from "node:events";
import { createServer } from "node:http";
import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const v1 = { Client, StreamableHTTPClientTransport, UnauthorizedError };
const url = new URL(process.argv[2]);

for (const [name, sdk] of Object.entries({ v1, v2 })) {
  const server = createServer((request, response) => {
    response.end("Signed in");
    server.emit("back", new URL(request.url, "http://127.0.0.1").searchParams);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const back = once(server, "back");
  const redirectUrl = `http://127.0.0.1:${server.address().port}/callback`;
  const kept = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: `TypeScript ${name}`, redirect_uris: [redirectUrl] },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    redirectToAuthorization: (address) => console.log("visit", address.href),
  };
  const connect = async (transport) => {
    const client = new sdk.Client({ name, version: "1" });
    await client.connect(transport);
    return client;
  };

  const first = new sdk.StreamableHTTPClientTransport(url, { authProvider });
  await connect(first).catch((error) => {
    if (!(error instanceof sdk.UnauthorizedError)) throw error;
  });
  const [answer] = await back;
  await first.finishAuth(sdk === v1 ? answer.get("code") : answer);

  const client = await connect(new sdk.StreamableHTTPClientTransport(url, { authProvider }));
  const echo = async (text) => (await client.callTool({ name: "echo", arguments: { text } })).structuredContent.result.text;
  const before = [await echo("before"), kept.tokens.refresh_token];
  kept.tokens = { ...kept.tokens, access_token: "no longer good" };
  console.log("called", before[0], await echo("after"), kept.tokens.refresh_token === before[1] ? "stale" : "refreshed");
  await client.close();
  server.close();
  server.closeAllConnections();
}
