// A company's identity provider, on a free port of loopback, which it prints.
// Its arguments are the host's redirect URIs. Any password will do.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const people = new Map([
  ["ada", ["scientists"]],
  ["bob", ["scientists", "sales"]],
  ["cy", ["canteen"]],
  ["fay", ["scientists", "finance"]],
  ["pat", ["platform"]],
  ["sue", ["support"]],
]);

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const serve = new Provider(issuer, {
  clients: [
    { client_id: "caphost", client_secret: "the secret+/=", redirect_uris: process.argv.slice(2), grant_types: ["authorization_code", "refresh_token"] },
    { client_id: "robot", client_secret: "robot", response_types: [], grant_types: ["client_credentials"] },
  ],
  claims: { email: ["email"], groups: ["groups"] },
  findAccount: (_, sub) => (people.has(sub) ? { accountId: sub, claims: () => ({ sub, email: `${sub}@example.com`, groups: people.get(sub) }) } : undefined),
  rotateRefreshToken: true,
  extraTokenClaims: () => ({ groups: ["scientists"] }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }) },
  },
}).callback();

let requests = 0;
server.on("request", (request, response) => {
  const [, first, command, who] = request.url.split("/");
  if (first !== "test") {
    requests++;
    serve(request, response);
    return;
  }
  if (command === "remove") {
    people.delete(who);
  }
  response.end(String(requests));
});
console.log("issuer", issuer);
