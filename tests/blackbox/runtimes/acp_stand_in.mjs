// An ACP agent with no model. Like agents built on the Python MCP SDK, it gives an MCP server only
// HOME, PATH and the variables that the client lists. Each turn creates a task and completes its own.
// The argument says which server it starts: the client's, none, or the user's own `belay mcp`.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [mode, log] = process.argv.slice(2);
const record = (entry) => appendFileSync(log, `${JSON.stringify(entry)}\n`);
let request;

async function connect({ command, args, env = [] }) {
  const listed = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const { HOME, PATH } = process.env;
  const server = spawn(command, args, { cwd: "/", env: { HOME, PATH, ...listed } });
  server.stdin.on("error", () => {});
  server.stderr.on("data", (text) => record({ stderr: String(text) }));
  const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const call = async (method, params) => {
    send({ id: method, method, params });
    const { value } = await replies.next();
    return value && JSON.parse(value).result;
  };
  const clientInfo = { name: "stand-in", version: "1" };
  if (await call("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo })) {
    send({ method: "notifications/initialized" });
    request = call;
  }
}

const methods = {
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true } }),
  // As Gemini CLI does when it has a key but no chosen login.
  "session/load": () => Promise.reject({ code: -32000, message: "Authentication required" }),
  "session/new": async ({ mcpServers }) => {
    if (mode === "clients" && mcpServers.length > 0) await connect(mcpServers[0]);
    if (mode === "users") await connect({ command: "belay", args: ["mcp"] });
    return { sessionId: "only" };
  },
  "session/prompt": async () => {
    const tools = (await request?.("tools/list", {}))?.tools ?? [];
    record({ tools: tools.map((tool) => tool.name), token: process.env.BELAY_TOKEN });
    await request?.("tools/call", { name: "create_task", arguments: { title: "Follow up" } });
    await request?.("tools/call", { name: "complete_task", arguments: { summary: "Done" } });
    return { stopReason: "end_turn" };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const reply = await Promise.resolve(methods[method]?.(params)).then(
    (result) => ({ result }),
    (error) => ({ error }),
  );
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
process.exit();
