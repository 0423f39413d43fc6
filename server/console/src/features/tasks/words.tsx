// How a task's state, its priority and its reason for waiting are shown.
import clsx from "clsx";
import { Clock, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Priority, TaskState, Waiting, WaitingReason } from "@/api/types";
import { t } from "@/i18n";
import { clockOrDate } from "@/i18n/format";
import { TONES, type Tone } from "@/ui/marks";
import type { Choice } from "@/ui/Picker";

const cut = { stroke: "var(--color-panel)", fill: "none" };
const disc = <circle cx="8" cy="8" r="6" fill="currentColor" />;

const MARKS = {
  empty: null,
  half: <path d="M8 4.500a3.500 3.500 0 0 1 0 7z" fill="currentColor" stroke="none" />,
  most: <path d="M8 4.500A3.500 3.500 0 1 1 4.500 8H8z" fill="currentColor" stroke="none" />,
  tick: <path d="m5.500 8.200 1.800 1.800 3.200-3.800" />,
  done: (
    <>
      {disc}
      <path d="m5.300 8.200 1.900 1.900 3.500-4" {...cut} />
    </>
  ),
  barred: (
    <>
      {disc}
      <path d="M5.200 8h5.600" {...cut} />
    </>
  ),
  crossed: (
    <>
      {disc}
      <path d="m5.800 5.800 4.400 4.400m0-4.400-4.400 4.400" {...cut} />
    </>
  ),
} satisfies Record<string, ReactNode>;

export interface StateLook {
  label: string;
  tone: Tone;
  mark: keyof typeof MARKS;
}

export function StateIcon({ look, labelled }: { look: StateLook; labelled?: boolean }) {
  return (
    <svg
      {...(labelled ? { role: "img", "aria-label": look.label } : { "aria-hidden": true })}
      viewBox="0 0 16 16"
      fill="none"
      stroke="currentColor"
      strokeWidth="1.5"
      strokeLinecap="round"
      strokeLinejoin="round"
      className={clsx("size-4 shrink-0", TONES[look.tone])}
    >
      <circle cx="8" cy="8" r="6" />
      {MARKS[look.mark]}
    </svg>
  );
}

/** In the order of the board. */
export const TASK_STATES: Record<TaskState, StateLook> = {
  blocked: { label: t("Blocked"), tone: "bad", mark: "barred" },
  open: { label: t("[state]Open"), tone: "muted", mark: "empty" },
  running: { label: t("Running"), tone: "accent", mark: "half" },
  checking: { label: t("Checking"), tone: "accent", mark: "most" },
  completed: { label: t("Completed"), tone: "good", mark: "tick" },
  verified: { label: t("Verified"), tone: "good", mark: "done" },
  canceled: { label: t("Canceled"), tone: "muted", mark: "crossed" },
};

const PRIORITIES: Record<Priority, { label: string; bars: number }> = {
  urgent: { label: t("Urgent"), bars: 3 },
  high: { label: t("High"), bars: 3 },
  normal: { label: t("Normal"), bars: 2 },
  low: { label: t("Low"), bars: 1 },
};

export function PriorityIcon({ priority }: { priority: Priority }) {
  const { label, bars } = PRIORITIES[priority];
  return (
    <svg
      role="img"
      aria-label={label}
      viewBox="0 0 16 16"
      fill="currentColor"
      className={clsx("size-4 shrink-0", priority === "urgent" ? "text-bad" : "text-muted")}
    >
      {priority === "urgent" ? (
        <>
          <rect x="2" y="2" width="12" height="12" rx="3" />
          <path d="M8 5v3.300M8 10.900v.1" strokeWidth="1.7" strokeLinecap="round" {...cut} />
        </>
      ) : (
        [0, 1, 2].map((bar) => (
          <rect
            key={bar}
            x={2 + bar * 4.5}
            y={9 - bar * 3}
            width="3"
            height={4 + bar * 3}
            rx="1"
            opacity={bar < bars ? 1 : 0.3}
          />
        ))
      )}
    </svg>
  );
}

export const priorityChoices: Choice<Priority>[] = (Object.keys(PRIORITIES) as Priority[]).map((value) => ({
  value,
  label: PRIORITIES[value].label,
  icon: (
    <span aria-hidden className="mx-0.5">
      <PriorityIcon priority={value} />
    </span>
  ),
}));

/** `stuck` marks the waits that will not end unless a person acts. */
const WAITS: Partial<Record<WaitingReason, { text?: Parameters<typeof t>[0]; stuck?: true }>> = {
  no_assignee: { text: "No assignee" },
  standby: { text: "Fallback for {on}" },
  no_free_agent: { text: "No free agent in {on}" },
  agent_stopped: { text: "{on} is stopped", stuck: true },
  agent_starting: { text: "{on} is starting" },
  agent_failed: { text: "{on} has failed", stuck: true },
  worker_offline: { text: "{on} is offline", stuck: true },
  worker_draining: { text: "{on} is drained", stuck: true },
  behind: { text: "Behind {on}" },
  no_free_slot: { text: "No free slot on {on}" },
  previous_run: { text: "The last run is ending" },
  awaiting_answer: { text: "Awaiting an answer", stuck: true },
  awaiting_approval: { text: "Awaiting approval", stuck: true },
  merge_queue: { text: "Queued to merge" },
  pull_request: { text: "Pull request open" },
  awaiting_tasks: { text: "Waiting for {on}" },
  awaiting_reminder: { text: "Reminder at {until}" },
  awaiting_review: { text: "Awaiting review" },
  awaiting_person: { text: "With {on}" },
  retry: { text: "Retry at {until}" },
  account_limited: { text: "Account limited until {until}" },
  login_required: { text: "Needs a login", stuck: true },
  low_disk: { text: "Low on disk", stuck: true },
  over_budget: { text: "Over budget", stuck: true },
  paused: { text: "Paused", stuck: true },
  chain_spent: { text: "Needs a person to continue", stuck: true },
  blocked: { stuck: true },
};

export const isStuck = (waiting: Waiting) => Boolean(WAITS[waiting.reason]?.stuck);

/** A few words where they say it all, and otherwise the server's own sentence. */
export function waitingText({ reason, detail, on, until }: Waiting) {
  const text = WAITS[reason]?.text;
  if (!text || (text.includes("{on}") && !on) || (text.includes("{until}") && !until)) return detail;
  return t(text, { on: on ?? "", until: until ? clockOrDate(until) : "" });
}

export function WaitingLine({ waiting }: { waiting: Waiting }) {
  const stuck = isStuck(waiting);
  const Icon = stuck ? TriangleAlert : Clock;
  const tone = waiting.reason === "blocked" ? "text-bad" : stuck ? "text-warn" : "text-muted";
  return (
    <span title={waiting.detail} className={clsx("flex min-w-0 items-center gap-1.5 text-xs", tone)}>
      <Icon className="size-3.5!" />
      <span className="truncate">{waitingText(waiting)}</span>
    </span>
  );
}
