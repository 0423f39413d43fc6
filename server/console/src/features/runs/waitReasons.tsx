// Explains why work is waiting.
import clsx from "clsx";
import { Clock, TriangleAlert } from "lucide-react";
import type { Waiting, WaitingReason } from "@/api/types";
import { t } from "@/i18n";
import { formatTimeOrDateTime } from "@/i18n/format";

/** `needsUser` marks the wait reasons that do not end until a person acts. */
const WAIT_REASONS: Partial<
  Record<WaitingReason, { text?: Parameters<typeof t>[0]; needsUser?: true }>
> = {
  no_assignee: { text: "No assignee" },
  no_output: {},
  standby: { text: "Fallback for {on}" },
  no_free_agent: { text: "No free agent in {on}" },
  agent_stopped: { text: "{on} is stopped", needsUser: true },
  agent_starting: { text: "{on} is starting" },
  agent_failed: { text: "{on} has failed", needsUser: true },
  worker_offline: { text: "{on} is offline", needsUser: true },
  worker_draining: { text: "{on} is drained", needsUser: true },
  behind: { text: "Behind {on}" },
  no_free_slot: { text: "No free slot on {on}" },
  previous_run: { text: "The previous run is ending" },
  awaiting_answer: { text: "Awaiting an answer", needsUser: true },
  awaiting_approval: { text: "Awaiting approval", needsUser: true },
  merge_queue: { text: "Queued to merge" },
  pull_request: { text: "Pull request open" },
  awaiting_tasks: { text: "Waiting for {on}" },
  awaiting_reminder: { text: "Reminder at {until}" },
  awaiting_review: { text: "Awaiting review" },
  awaiting_person: { text: "Assigned to {on}" },
  retry: { text: "Retry at {until}" },
  account_limited: { text: "Account limited until {until}" },
  login_required: { text: "Needs a login", needsUser: true },
  missing_capability: { text: "Missing capability", needsUser: true },
  repository_unavailable: { text: "Repository unavailable, retry at {until}" },
  low_disk: { text: "Low disk space", needsUser: true },
  over_budget: { text: "Over budget", needsUser: true },
  paused: { text: "Paused", needsUser: true },
  chain_spent: { text: "Needs a person to continue", needsUser: true },
  blocked: { needsUser: true },
};

export const needsUserAction = (waiting: Waiting) =>
  Boolean(WAIT_REASONS[waiting.reason]?.needsUser);

/** Returns a short label if there is a complete one, and the server's explanation otherwise. */
export function describeWaitReason({ reason, detail, on, until }: Waiting) {
  const text = WAIT_REASONS[reason]?.text;
  if (!text || (text.includes("{on}") && !on) || (text.includes("{until}") && !until)) {
    return detail;
  }
  return t(text, { on: on ?? "", until: until ? formatTimeOrDateTime(until) : "" });
}

export function WaitingLine({ waiting }: { waiting: Waiting }) {
  const needsUser = needsUserAction(waiting);
  const Icon = needsUser ? TriangleAlert : Clock;
  let tone = "text-muted";
  if (waiting.reason === "blocked") tone = "text-bad";
  else if (needsUser) tone = "text-warn";
  return (
    <span
      title={waiting.detail}
      className={clsx("flex min-w-0 items-center gap-1.5 text-xs", tone)}
    >
      <Icon className="size-3.5!" />
      <span className="truncate">{describeWaitReason(waiting)}</span>
    </span>
  );
}
