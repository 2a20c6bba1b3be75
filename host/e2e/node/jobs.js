// Usage: node jobs.js URL KEY STATE_FOLDER
// Starts, watches, fetches and cancels jobs of host/e2e/long/jobs through each
// official client, and prints a line of what each saw. The clients check
// results against outputSchema.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as v2 from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, key, stateFolder] = process.argv.slice(2);
const info = { name: "test", version: "1" };
const headers = { Authorization: `Bearer ${key}` };

const job = (tool, name) => ({ name: tool, arguments: { name, invocation_id: name } });
const release = (name) => writeFileSync(join(stateFolder, `release-${name}`), "");
const errorOf = (result) => JSON.parse(result.content[0].text);

async function connect(client, Transport) {
  await client.connect(new Transport(new URL(url), { requestInit: { headers } }));
  await client.listTools(); // A client checks results only against schemas that it has seen.
  return client;
}

async function withTasks() {
  const tasks = new TasksClientExtension();
  const client = await connect(new v2.Client(info, { extensions: [tasks], versionNegotiation: { mode: "auto" } }), v2.StreamableHTTPClientTransport);
  const [fetched, cancelled] = await Promise.all([tasks.callTool(job("held_action", "task-fetched")), tasks.callTool(job("held_query", "task-cancelled"))]);
  let progress;
  const done = await tasks.waitFor(fetched.task.taskId, {
    pollIntervalMs: 50,
    onUpdate({ statusMessage }) {
      if (statusMessage) {
        progress = statusMessage;
        release("task-fetched");
      }
    },
  });
  await tasks.cancel(cancelled.task.taskId);
  const stopped = await tasks.waitFor(cancelled.task.taskId, { pollIntervalMs: 50 });
  await client.close();
  return ["tasks", fetched.task.status, progress, done.status, done.result.structuredContent.result.name, stopped.status];
}

async function withGetExecution() {
  const client = await connect(new Client(info), StreamableHTTPClientTransport);
  const get = (id, seconds) => client.callTool({ name: "get_execution", arguments: { id, wait_seconds: seconds } });
  async function follow(id, onRunning) {
    for (let wait = 0; ; wait = 1) {
      const result = await get(id, wait);
      if (result.isError || result.structuredContent.execution.status !== "running") return result;
      onRunning?.(result.structuredContent.execution);
    }
  }
  const started = await Promise.all([client.callTool(job("held_action", "sdk-fetched")), client.callTool(job("held_query", "sdk-cancelled"))]);
  const [fetched, cancelled] = started.map(errorOf);
  let progress;
  const done = await follow(fetched.execution.id, (execution) => {
    if (execution.progress) {
      progress = execution.progress.message;
      release("sdk-fetched");
    }
  });
  // The protocol of 2025 has no way to cancel a call that has been answered.
  await fetch(new URL(`/v1/executions/${cancelled.execution.id}/cancel`, url), { method: "POST", headers });
  const stopped = await follow(cancelled.execution.id);
  await client.close();
  const { execution, result } = done.structuredContent;
  return ["sdk", fetched.error_code, progress, execution.status, result.name, errorOf(stopped).error_code];
}

for (const saw of await Promise.all([withTasks(), withGetExecution()])) console.log(saw.join(", "));
