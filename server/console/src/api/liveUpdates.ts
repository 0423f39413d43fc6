// Maps server events to cache refreshes, and holds the transient state that only events carry.
import { Store, useStore } from "@/lib/store";
import { refreshAreas, refreshEverything, refreshRoute } from "./cache";
import { subscribeToEvents } from "./eventStream";
import { resetFeeds } from "./feed";
import type { EventRecord, Step } from "./types";

/** The latest step of each agent, keyed by agent name. */
const steps = new Store<Record<string, Step>>({});
const partialReplies = new Store<Record<string, string>>({});

/** Returns the fetched step, or a newer step of the same run if an event delivered one. */
export function useLiveStep(fetched: Step): Step {
  const live = useStore(steps, (byAgent) => byAgent[fetched.agent]);
  const lastOutputTime = (step: Step) => Date.parse(step.last_output_at ?? step.started_at);
  return live?.started_at === fetched.started_at && lastOutputTime(live) >= lastOutputTime(fetched)
    ? live
    : fetched;
}

export const usePartialReply = ({ conversation, agent }: Step) =>
  useStore(partialReplies, (replies) => replies[`${conversation} ${agent}`]);

function setPartialReply(conversation: string, agent: string | null, text?: string) {
  const { [`${conversation} ${agent}`]: before, ...others } = partialReplies.value;
  if (text !== before) {
    partialReplies.set(text ? { ...others, [`${conversation} ${agent}`]: text } : others);
  }
}

/** Wait reasons depend on other work, so any change to work can affect all of these queries. */
function refreshWork() {
  refreshRoute("GET /tasks");
  refreshRoute("GET /tasks/{task}");
  refreshRoute("GET /tasks/{task}/graph");
  refreshRoute("GET /projects/{project}/merge-queue");
  refreshRoute("GET /teams");
  refreshRoute("GET /agents");
  refreshRoute("GET /agents/{agent}");
  refreshRoute("GET /agents/{agent}/work");
  refreshRoute("GET /agents/{agent}/reflection");
  refreshRoute("GET /conversations/{conversation}/messages");
}

function refreshConversation(conversation: string) {
  refreshRoute("GET /conversations");
  refreshRoute("GET /conversations/{conversation}", { conversation });
}

function refreshSpending() {
  refreshRoute("GET /usage");
  refreshRoute("GET /report");
  refreshRoute("GET /budgets");
}

function refreshWorkers() {
  refreshRoute("GET /workers");
  refreshRoute("GET /workers/{worker}");
}

function handleEvent(event: EventRecord) {
  const typeStartsWith = (prefix: string) => event.type.startsWith(prefix);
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
      refreshRoute("GET /agents/{agent}/activity", { agent: event.agent });
      if (event.task) refreshRoute("GET /tasks/{task}/activity", { task: event.task });
      return;
    case "pm.project.merge_queue_changed":
      return refreshWork();
    case "pm.project.warm_folders_changed":
      refreshRoute("GET /projects");
      return refreshRoute("GET /projects/{project}");
    case "conversation.read":
      return refreshConversation(event.conversation);
    case "conversation.file_added":
    case "conversation.file_removed":
      refreshRoute("GET /conversations/{conversation}/files", { conversation: event.conversation });
      // A folder's archive is one of those files.
      refreshRoute("GET /tasks/{task}/folder");
      break;
    case "conversation.attachment_removed":
      void resetFeeds({ conversation: event.conversation });
      break;
    case "conversation.message_added":
      setPartialReply(event.conversation, event.actor);
      break;
    case "pm.task.code_changed":
      refreshRoute("GET /tasks/{task}/comments", { task: event.task });
      refreshRoute("GET /tasks/{task}/folder", { task: event.task });
      refreshRoute("GET /tasks/{task}/revisions", { task: event.task });
      break;
    case "agent.run_ended":
      setPartialReply(event.conversation, event.agent);
      refreshWorkers();
      if (event.task) refreshRoute("GET /tasks/{task}/runs", { task: event.task });
      break;
    case "agent.run_started":
      refreshWorkers();
      if (event.task) refreshRoute("GET /tasks/{task}/runs", { task: event.task });
      break;
    case "agent.created":
    case "agent.updated":
    case "agent.deleted":
    case "agent.lifecycle_changed":
      refreshRoute("GET /actors");
      // Each skill lists the agents that use it.
      refreshRoute("GET /skills");
      break;
  }

  refreshRoute("GET /audit");
  if ("conversation" in event && event.conversation) {
    refreshConversation(event.conversation);
    refreshRoute("GET /conversations/{conversation}/messages", {
      conversation: event.conversation,
    });
  }
  if (typeStartsWith("conversation.")) {
    if (typeStartsWith("conversation.chain") || typeStartsWith("conversation.approval")) {
      refreshWork();
    }
    if (typeStartsWith("conversation.created") || typeStartsWith("conversation.member")) {
      refreshRoute("GET /channels");
    }
  } else if (typeStartsWith("attention.")) {
    refreshRoute("GET /attention");
    refreshSpending();
  } else if (typeStartsWith("secret.")) {
    refreshRoute("GET /secrets");
  } else if (typeStartsWith("agent.")) {
    refreshWork();
    refreshSpending();
  } else if (typeStartsWith("schedule.") || typeStartsWith("trigger.")) {
    refreshAreas("schedules", "triggers", "reminders");
  } else if (typeStartsWith("memory.")) {
    refreshAreas("notes");
    refreshRoute("GET /agents/{agent}/reflection");
  } else if (event.type === "notifications.changed") {
    refreshRoute("GET /notifications");
  } else if (event.type === "workforce.deadlines_changed") {
    refreshRoute("GET /deadlines");
  } else if (typeStartsWith("workforce.")) {
    refreshWorkers();
    refreshWork();
  } else if (typeStartsWith("pm.task.") || typeStartsWith("pm.issue.")) {
    refreshWork();
    refreshRoute("GET /report");
    refreshRoute("GET /issues");
    refreshRoute("GET /issues/{issue}");
    refreshRoute("GET /projects");
    refreshRoute("GET /projects/{project}");
  } else {
    // The remaining events are rare, and may change what this user is allowed to see.
    refreshEverything();
  }
}

/** Keeps the cache up to date until the returned function is called. */
export const startLiveUpdates = (onSignedOut: () => void) =>
  subscribeToEvents({
    onEvent: handleEvent,
    // No event covers queries that ran before the stream opened, or that failed during an outage.
    onConnected: () => {
      partialReplies.set({});
      refreshEverything();
    },
    onSignedOut,
  });
