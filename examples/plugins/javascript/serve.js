// All that a plugin needs of the protocol, whatever it provides.
import net from "node:net";
import path from "node:path";
import { X509Certificate } from "node:crypto";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import selfsigned from "selfsigned";

// serve takes the methods of caphost.provider.v1.Provider as async functions.
export async function serve(methods) {
  const { CAPHOST_PLUGIN, CAPHOST_LIFELINE_FD, PLUGIN_CLIENT_CERT, PLUGIN_UNIX_SOCKET_DIR } = process.env;
  if (CAPHOST_PLUGIN !== "provider") {
    console.error(`This is a caphost plugin. Try: caphost plugin check --read . -- node ${process.argv[1]}`);
    process.exit(2);
  }
  const lifeline = new net.Socket({ fd: Number(CAPHOST_LIFELINE_FD), writable: false });
  lifeline.on("close", () => process.exit(0)).resume();

  const proto = loadSync(fileURLToPath(new URL("provider.proto", import.meta.url)), { defaults: true });
  const server = new grpc.Server();
  const handlers = Object.entries(methods).map(([name, method]) => [
    name,
    (call, done) => method(call.request).then((reply) => done(null, reply), done),
  ]);
  server.addService(proto["caphost.provider.v1.Provider"], Object.fromEntries(handlers));
  server.register("/plugin.GRPCController/Shutdown", () => process.exit(0), (b) => b, (b) => b, "unary");

  const own = await selfsigned.generate([{ name: "commonName", value: "localhost" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [{ name: "subjectAltName", altNames: [{ type: 2, value: "localhost" }] }],
  });
  const keyPair = { private_key: Buffer.from(own.private), cert_chain: Buffer.from(own.cert) };
  const onlyTheHost = grpc.ServerCredentials.createSsl(Buffer.from(PLUGIN_CLIENT_CERT), [keyPair], true);
  const socket = path.join(PLUGIN_UNIX_SOCKET_DIR, "plugin.sock");
  server.bindAsync(`unix:${socket}`, onlyTheHost, (error) => {
    if (error) throw error;
    const certificate = new X509Certificate(own.cert).raw.toString("base64").replace(/=+$/, "");
    console.log(`1|1|unix|${socket}|grpc|${certificate}`);
  });
}
