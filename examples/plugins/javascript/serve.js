// All that a plugin needs of the protocol, whatever it provides.
import net from "node:net";
import path from "node:path";
import { X509Certificate } from "node:crypto";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import selfsigned from "selfsigned";

/**
 * The parts of provider.proto that these examples use.
 *
 * @typedef {object} Capability
 * @property {string} name
 * @property {string} title
 * @property {string} description
 * @property {Buffer} inputSchema
 * @property {Buffer} outputSchema
 * @property {Buffer[]} examples
 * @property {{ additive?: boolean }} [policy]
 *
 * @typedef {{ code: string, message?: Buffer, detail?: Buffer }} Failure
 * @typedef {{ capability: string, arguments: Buffer, executionId: string }} CallRequest
 *
 * @typedef {object} Provider
 * @property {() => Promise<{ name: string, capabilities?: Capability[], actions?: Capability[] }>} Describe
 * @property {(request: { settings: Buffer, stateDir: string }) => Promise<{ failure?: Failure }>} Configure
 * @property {() => Promise<{ problem?: Buffer }>} Health
 * @property {(request: CallRequest) => Promise<{ result: Buffer } | { failure: Failure }>} Call
 */

/** @param {unknown} value */
export const json = (value) => Buffer.from(JSON.stringify(value));

/**
 * @template Request, Reply
 * @param {(request: Request) => Promise<Reply>} method
 * @returns {grpc.handleUnaryCall<Request, Reply>}
 */
const unary = (method) => (call, done) => method(call.request).then((reply) => done(null, reply), done);

/** @param {Provider} methods The methods of caphost.provider.v1.Provider. */
export async function serve(methods) {
  const { CAPHOST_PLUGIN, CAPHOST_LIFELINE_FD, PLUGIN_CLIENT_CERT, PLUGIN_UNIX_SOCKET_DIR } = process.env;
  if (CAPHOST_PLUGIN !== "provider" || !PLUGIN_CLIENT_CERT || !PLUGIN_UNIX_SOCKET_DIR) {
    console.error(`This is a caphost plugin. Try: caphost plugin check --read . -- node ${process.argv[1]}`);
    process.exit(2);
  }
  const lifeline = new net.Socket({ fd: Number(CAPHOST_LIFELINE_FD), writable: false });
  lifeline.on("close", () => process.exit(0)).resume();

  const proto = loadSync(fileURLToPath(new URL("provider.proto", import.meta.url)), { defaults: true });
  const server = new grpc.Server();
  server.addService(/** @type {grpc.ServiceDefinition} */ (proto["caphost.provider.v1.Provider"]), {
    Describe: unary(methods.Describe),
    Configure: unary(methods.Configure),
    Health: unary(methods.Health),
    Call: unary(methods.Call),
  });
  server.register("/plugin.GRPCController/Shutdown", () => process.exit(0), () => Buffer.alloc(0), (bytes) => bytes, "unary");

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
