// Labels for agent states and permissions, and the sort order of agents.
import type { Agent, Permission } from "@/api/types";
import { needsUserAction } from "@/features/runs/waitReasons";
import { t } from "@/i18n";
import { Status, type StatusStyle } from "@/ui/indicators";

/** Ordered by how urgently an agent in that state needs attention. */
const AGENT_STATUS_STYLES = {
  failed: { label: t("Failed"), tone: "bad" },
  unavailable: { label: t("Unavailable"), tone: "warn" },
  waiting: { label: t("Waiting"), tone: "warn" },
  busy: { label: t("Working"), tone: "accent" },
  starting: { label: t("Starting"), tone: "warn" },
  stopping: { label: t("Stopping"), tone: "warn" },
  available: { label: t("Idle"), tone: "good" },
  stopped: { label: t("Stopped"), tone: "muted" },
  archived: { label: t("Archived"), tone: "muted" },
} satisfies Record<string, StatusStyle>;

function displayStatus({ lifecycle, availability, waiting }: Agent) {
  if (lifecycle !== "running") return lifecycle;
  return availability === "busy" && waiting ? "waiting" : availability;
}

export function AgentStatus({ agent }: { agent: Agent }) {
  return <Status {...AGENT_STATUS_STYLES[displayStatus(agent)]} />;
}

/**
 * An agent that waits for a person sorts after unavailable agents and before other waiting ones.
 */
const NEEDS_USER_RANK = 1.5;

function urgencyRank(agent: Agent) {
  const rank = Object.keys(AGENT_STATUS_STYLES).indexOf(displayStatus(agent));
  return agent.waiting && needsUserAction(agent.waiting) ? Math.min(rank, NEEDS_USER_RANK) : rank;
}
export const compareByUrgency = (a: Agent, b: Agent) =>
  urgencyRank(a) - urgencyRank(b) || a.name.localeCompare(b.name, undefined, { numeric: true });

export const PERMISSION_LABELS: Record<Permission, string> = {
  ask: t("Read only"),
  edits: t("Edit files in its folder"),
  auto: t("Anything inside the sandbox"),
  all: t("Anything"),
};

/** Whether the user may edit the agent itself. An elastic team decides its agents' settings. */
export const hasOwnSettings = (agent: Agent) => agent.actions.includes("edit") && !agent.team;
