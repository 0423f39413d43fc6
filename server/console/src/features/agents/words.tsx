// How an agent's state and permission are shown, and which agents need a look first.
import type { Agent, Permission } from "@/api/types";
import { isStuck } from "@/features/tasks/words";
import { t } from "@/i18n";
import { Status, type StatusLook } from "@/ui/marks";

/** In order of need. */
const LOOKS = {
  failed: { label: t("Failed"), tone: "bad" },
  unavailable: { label: t("Unavailable"), tone: "warn" },
  held: { label: t("Waiting"), tone: "warn" },
  busy: { label: t("Working"), tone: "accent" },
  starting: { label: t("Starting"), tone: "warn" },
  stopping: { label: t("Stopping"), tone: "warn" },
  available: { label: t("Idle"), tone: "good" },
  stopped: { label: t("Stopped"), tone: "muted" },
  archived: { label: t("Archived"), tone: "muted" },
} satisfies Record<string, StatusLook>;

function lookOf({ lifecycle, availability, waiting }: Agent) {
  if (lifecycle !== "running") return lifecycle;
  return availability === "busy" && waiting ? "held" : availability;
}

export function AgentStatus({ agent }: { agent: Agent }) {
  return <Status {...LOOKS[lookOf(agent)]} />;
}

const need = (agent: Agent) =>
  Math.min(Object.keys(LOOKS).indexOf(lookOf(agent)), agent.waiting && isStuck(agent.waiting) ? 1.5 : Infinity);
export const byNeed = (a: Agent, b: Agent) => need(a) - need(b) || a.name.localeCompare(b.name);

export const PERMISSIONS: Record<Permission, string> = {
  ask: t("Only read"),
  edits: t("Edit files in its folder"),
  all: t("Anything"),
};
