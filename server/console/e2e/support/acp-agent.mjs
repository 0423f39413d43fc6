// An Agent Client Protocol agent that uses no model. It performs the steps described in
// agentScript.ts.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const [scriptsPath, gatesFolder] = process.argv.slice(2);
const sessionId = "scripted";
const pendingRequests = new Map();
let callCount = 0;
let canceled = false;

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const update = (sessionUpdate, fields) =>
  send({ method: "session/update", params: { sessionId, update: { sessionUpdate, ...fields } } });
const textBlock = (value) => ({ type: "text", text: value });

function writeFile(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

async function waitForGate(gate) {
  while (gate && !canceled && !existsSync(join(gatesFolder, gate))) await sleep(100);
}

async function requestPermission(toolCall) {
  const options = ["allow_once", "reject_once"].map((kind) => ({
    kind,
    optionId: kind,
    name: kind,
  }));
  send({
    id: toolCall.toolCallId,
    method: "session/request_permission",
    params: { sessionId, toolCall, options },
  });
  const reply = await new Promise((onReply) => pendingRequests.set(toolCall.toolCallId, onReply));
  return reply.outcome.optionId === "allow_once";
}

async function reportToolCall(call, { output = "", failed, ask, gate, ms = 0 } = {}) {
  const toolCallId = `call-${++callCount}`;
  update("tool_call", { toolCallId, status: "in_progress", ...call });
  const refused = ask && !(await requestPermission({ toolCallId, ...call }));
  await Promise.all([waitForGate(gate), sleep(ms)]);
  const content = [{ type: "content", content: textBlock(refused ? "Not allowed." : output) }];
  update("tool_call_update", {
    toolCallId,
    status: failed || refused || canceled ? "failed" : "completed",
    content,
  });
}

async function runStep(step, usage) {
  if (step.say) {
    update("agent_message_chunk", { content: textBlock(step.say) });
  } else if (step.think) {
    update("agent_thought_chunk", { content: textBlock(step.think) });
  } else if (step.read) {
    await reportToolCall({ title: "read", kind: "read", rawInput: { filePath: step.read } });
  } else if (step.search) {
    await reportToolCall({ title: "Grep", kind: "search", rawInput: { pattern: step.search } });
  } else if (step.shell) {
    await reportToolCall(
      { title: "bash", kind: "execute", rawInput: { command: step.shell } },
      step,
    );
  } else if (step.write) {
    const path = resolve(step.write);
    const oldText = existsSync(path) ? readFileSync(path, "utf8") : "";
    writeFile(path, step.text);
    await reportToolCall({
      title: "edit",
      kind: "edit",
      rawInput: { filePath: path },
      content: [{ type: "diff", path, oldText, newText: step.text }],
    });
  } else if (step.belay) {
    const output = execFileSync(
      "belay",
      ["api", step.belay, "--input", JSON.stringify(step.input)],
      {
        encoding: "utf8",
      },
    );
    await reportToolCall(
      { title: `belay_${step.belay}`, kind: "other", rawInput: step.input },
      { output },
    );
  } else if (step.tokens) {
    Object.assign(usage, {
      inputTokens: step.tokens,
      outputTokens: Math.round(step.tokens / 9),
      cachedReadTokens: step.tokens * 6,
    });
    update("usage_update", { cost: { currency: "USD", amount: step.tokens / 50_000 } });
  } else if (step.refuse) {
    if (!existsSync(join(gatesFolder, step.until))) throw new Error(step.refuse);
  } else {
    await waitForGate(step.gate);
  }
}

async function prompt(params) {
  canceled = false;
  const usage = {};
  const steps = JSON.parse(readFileSync(scriptsPath, "utf8")).find((script) =>
    params.prompt[0].text.includes(script.promptIncludes),
  )?.steps;
  for (const step of steps ?? []) if (!canceled) await runStep(step, usage);
  return { stopReason: canceled ? "cancelled" : "end_turn", usage };
}

/** Belay fails the run of an agent that never connects to its MCP server. */
function openSession({ mcpServers: [{ command, args }] }) {
  const clientInfo = { name: "scripted", version: "1" };
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
  const input = [
    { id: 1, method: "initialize", params },
    { method: "notifications/initialized" },
  ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  execFileSync(command, args, { input: input.join("") });
  return { sessionId };
}

const methods = {
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: { sessionCapabilities: { resume: {} } },
  }),
  "session/new": openSession,
  "session/resume": openSession,
  "session/prompt": prompt,
  "session/cancel": () => (canceled = true),
};

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, method, params, result } = JSON.parse(line);
    if (!method) return pendingRequests.get(id)?.(result);
    try {
      const reply = (await methods[method]?.(params)) ?? {};
      if (id !== undefined) send({ id, result: reply });
    } catch ({ message }) {
      send({ id, error: { code: -32603, message } });
    }
  });
