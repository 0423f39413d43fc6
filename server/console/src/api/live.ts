// What each event means for the cache, and the transient state that only events carry.
import { Store, useStore } from "@/lib/store";
import { refresh, refreshAreas, refreshEverything } from "./cache";
import { resetFeeds } from "./feed";
import { listen } from "./stream";
import type { EventRecord, Step } from "./types";

/** By agent. */
const steps = new Store<Record<string, Step>>({});
const partialReplies = new Store<Record<string, string>>({});

/** The step that was read, or a later one of the same run. */
export function useStep(read: Step): Step {
  const live = useStore(steps, (all) => all[read.agent]);
  const lastOutput = (step: Step) => Date.parse(step.last_output_at ?? step.started_at);
  return live?.started_at === read.started_at && lastOutput(live) >= lastOutput(read) ? live : read;
}

export const usePartialReply = ({ conversation, agent }: Step) =>
  useStore(partialReplies, (all) => all[`${conversation} ${agent}`]);

function setPartialReply(conversation: string, agent: string | null, text?: string) {
  const { [`${conversation} ${agent}`]: before, ...others } = partialReplies.value;
  if (text !== before) partialReplies.set(text ? { ...others, [`${conversation} ${agent}`]: text } : others);
}

/** Why one thing waits depends on others, so any move of work can change any of these. */
function refreshWork() {
  refresh("GET /tasks");
  refresh("GET /tasks/{task}");
  refresh("GET /tasks/{task}/graph");
  refresh("GET /teams");
  refresh("GET /agents");
  refresh("GET /agents/{agent}");
  refresh("GET /agents/{agent}/work");
  refresh("GET /agents/{agent}/reflection");
  refresh("GET /conversations/{conversation}/messages");
}

function refreshConversation(conversation: string) {
  refresh("GET /conversations");
  refresh("GET /conversations/{conversation}", { conversation });
}

function refreshSpending() {
  refresh("GET /usage");
  refresh("GET /budgets");
}

function refreshWorkers() {
  refresh("GET /workers");
  refresh("GET /workers/{worker}");
}

function apply(event: EventRecord) {
  const under = (prefix: string) => event.type.startsWith(prefix);
  switch (event.type) {
    case "stream.ready":
    case "stream.alive":
      return;
    case "stream.reset":
      void resetFeeds();
      return refreshEverything();
    case "agent.step_changed":
      return steps.set({ ...steps.value, [event.step.agent]: event.step });
    case "agent.partial_reply":
      return setPartialReply(event.conversation, event.agent, event.text);
    case "agent.activity_added":
      refresh("GET /agents/{agent}/activity", { agent: event.agent });
      if (event.task) refresh("GET /tasks/{task}/activity", { task: event.task });
      return;
    case "conversation.read":
      return refreshConversation(event.conversation);
    case "conversation.file_added":
    case "conversation.file_removed":
      refresh("GET /conversations/{conversation}/files", { conversation: event.conversation });
      break;
    case "conversation.attachment_removed":
      void resetFeeds({ conversation: event.conversation });
      break;
    case "conversation.message_added":
      setPartialReply(event.conversation, event.actor);
      break;
    case "pm.task.code_changed":
      refresh("GET /tasks/{task}/comments", { task: event.task });
      break;
    case "agent.run_ended":
      setPartialReply(event.conversation, event.agent);
      refreshWorkers();
      break;
    case "agent.run_started":
      refreshWorkers();
      break;
    case "agent.created":
    case "agent.updated":
    case "agent.deleted":
    case "agent.lifecycle_changed":
      refresh("GET /actors");
      // Each skill names the agents that have it.
      refresh("GET /skills");
      break;
  }

  refresh("GET /audit");
  if ("conversation" in event && event.conversation) {
    refreshConversation(event.conversation);
    refresh("GET /conversations/{conversation}/messages", { conversation: event.conversation });
  }
  if (under("conversation.")) {
    if (under("conversation.chain") || under("conversation.approval")) refreshWork();
    if (under("conversation.created") || under("conversation.member")) refresh("GET /channels");
  } else if (under("attention.")) {
    refresh("GET /attention");
    refreshSpending();
  } else if (under("secret.")) {
    refresh("GET /secrets");
  } else if (under("agent.")) {
    refreshWork();
    refreshSpending();
  } else if (under("schedule.") || under("trigger.")) {
    refreshAreas("schedules", "triggers", "reminders");
  } else if (under("memory.")) {
    refreshAreas("notes");
    refresh("GET /agents/{agent}/reflection");
  } else if (event.type === "notifications.changed") {
    refresh("GET /notifications");
  } else if (event.type === "workforce.deadlines_changed") {
    refresh("GET /deadlines");
  } else if (under("workforce.")) {
    refreshWorkers();
    refreshWork();
  } else if (under("pm.task.") || under("pm.issue.")) {
    refreshWork();
    refresh("GET /issues");
    refresh("GET /issues/{issue}");
    refresh("GET /projects");
    refresh("GET /projects/{project}");
  } else {
    // The rest is rare, and may change what this person can see at all.
    refreshEverything();
  }
}

/** Keeps the cache true until the returned function is called. */
export const goLive = (signedOut: () => void) =>
  listen({
    event: apply,
    // Reads that were made before the stream began, or that failed while it was away, are covered by no event.
    connected: () => {
      partialReplies.set({});
      refreshEverything();
    },
    signedOut,
  });
