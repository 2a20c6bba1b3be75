// A plugin with an action. It reserves names, as files in its state folder.
import { writeFile } from "node:fs/promises";
import path from "node:path";
import { json, serve } from "./serve.js";

const reserveName = {
  name: "reserve_name",
  title: "Reserve name",
  description: "Reserves a name for good.",
  inputSchema: json({
    type: "object",
    properties: { name: { type: "string", pattern: "^[a-z]{1,20}$", description: "The name, in small letters." } },
    required: ["name"],
  }),
  outputSchema: json({
    type: "object",
    properties: { name: { type: "string", description: "The name, which is now reserved." } },
    required: ["name"],
  }),
  examples: [json({ name: "ada" })],
  policy: { additive: true },
};

let folder = "";

await serve({
  Describe: async () => ({ name: "names", actions: [reserveName] }),
  Configure: async (request) => {
    folder = request.stateDir;
    return {};
  },
  Health: async () => ({}),
  Call: async (request) => {
    const { name } = JSON.parse(request.arguments.toString());
    try {
      await writeFile(path.join(folder, `${name}.reserved`), request.executionId, { flag: "wx" });
    } catch (error) {
      // An exception leaves the outcome unknown. Only a failure can say that nothing was done.
      if (!(error instanceof Error && "code" in error && error.code === "EEXIST")) throw error;
      return { failure: { code: "request_rejected", message: Buffer.from("that name is taken"), detail: json({ name }) } };
    }
    return { result: json({ name }) };
  },
});
