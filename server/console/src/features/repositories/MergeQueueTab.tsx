// A project's merge queue: what is under test, the order of the tasks, and flaky checks.
import { Link } from "@tanstack/react-router";
import { ChevronRight, GitMerge } from "lucide-react";
import { useApiQuery } from "@/api/cache";
import type {
  FlakyCheck,
  MergeCandidate,
  MergeEntryState,
  MergeQueue,
  MergeQueueEntry,
  WaitingReason,
} from "@/api/types";
import { WaitingLine } from "@/features/runs/waitReasons";
import { PriorityIcon } from "@/features/tasks/priority";
import { t } from "@/i18n";
import { formatDuration } from "@/i18n/format";
import { taskLink, workerLink } from "@/lib/links";
import { Markdown } from "@/markdown/Markdown";
import { Meter, Status, type StatusStyle } from "@/ui/indicators";
import { Column, Section } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { EmptyState, EmptyText, QueryResult } from "@/ui/states";
import { ElapsedTime, RelativeTime, useNow } from "@/ui/time";

/** No event announces a change of a candidate's step or of an expected wait. */
const POLL_MS = 5000;
const MAX_NAMED_TASKS = 4;
/** An entry's state says more than these. Many checks print nothing for a while. */
const ORDINARY_WAITS: WaitingReason[] = ["merge_queue", "no_output"];
/** A check that has taken this many times its usual time is marked as slow. */
const SLOW_CHECK_FACTOR = 2;
const FULL_ROW_CLASSES = "overflow-hidden p-0! first:rounded-t-lg last:rounded-b-lg";

const ENTRY_STATE_STYLES: Record<MergeEntryState, StatusStyle> = {
  waiting: { label: t("[entry]Waiting"), tone: "muted" },
  testing: { label: t("Under test"), tone: "accent" },
  suspect: { label: t("Suspect"), tone: "warn" },
};

const activityLink = (task: string) => ({
  ...taskLink(task),
  search: { tab: "activity" } as never,
});

/** An estimate is not worth giving in seconds. */
function formatWait(seconds: number) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return t("Under 1m");
  return minutes < 60
    ? t("About {m}m", { m: minutes })
    : t("About {time}", { time: formatDuration(minutes * 60_000) });
}

function Summary({ queue }: { queue: MergeQueue }) {
  const waits = queue.entries.map((entry) => entry.expected_wait_seconds);
  const knownWaits = waits.filter((wait) => wait !== null);
  const isKnown = knownWaits.length === queue.length;
  const figures = [
    [t("Tasks in the queue"), queue.length.toLocaleString()],
    [t("Until all have landed"), isKnown ? formatWait(Math.max(...knownWaits)) : "–"],
    [
      t("Usual check time"),
      queue.check_seconds === null ? "–" : formatDuration(queue.check_seconds * 1000),
    ],
  ];
  return (
    <dl className="card grid grid-cols-3 divide-x">
      {figures.map(([label, value]) => (
        <div key={label} className="flex flex-col justify-between gap-1 px-3 py-3 md:px-4">
          <dt className="text-xs text-muted">{label}</dt>
          <dd className="text-lg font-semibold tabular-nums">{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Progress({ since, usualSeconds }: { since: string; usualSeconds: number }) {
  const fraction = useNow((time) => (time - Date.parse(since)) / (usualSeconds * 1000));
  const tone = fraction > SLOW_CHECK_FACTOR ? "warn" : "accent";
  return (
    <Meter fraction={Math.max(0, fraction)} tone={tone} className="w-20 shrink-0 max-md:hidden" />
  );
}

function CandidateRow({ candidate, queue }: { candidate: MergeCandidate; queue: MergeQueue }) {
  const { tasks, worker, step, base, started_at } = candidate;
  const last = tasks.at(-1) ?? "";
  const names =
    tasks.length > MAX_NAMED_TASKS
      ? t("{n} tasks, from {first} to {last}", { n: tasks.length, first: tasks[0] ?? "", last })
      : tasks.join(", ");
  return (
    <li className="py-2.5!">
      <div className="min-w-0 flex-1">
        <p className="flex flex-wrap items-center gap-x-3">
          <span className="font-medium" title={tasks.join(", ")}>
            {names}
          </span>
          {candidate.confirms && <Status label={t("Checking a suspect again")} tone="warn" />}
        </p>
        <p className="truncate text-xs text-muted">
          <Link {...workerLink(worker)} className="hover:text-ink">
            {worker}
          </Link>
          {[base, step].flatMap((part) => (part ? ` · ${part}` : []))}
        </p>
      </div>
      {!!queue.check_seconds && <Progress since={started_at} usualSeconds={queue.check_seconds} />}
      <span className="flex w-14 justify-end text-xs text-muted">
        <ElapsedTime since={started_at} />
      </span>
      <Link {...activityLink(last)} className="link shrink-0 text-xs">
        {t("Output")}
      </Link>
    </li>
  );
}

function EntryRow({ entry }: { entry: MergeQueueEntry }) {
  const { task, waiting, expected_wait_seconds: wait } = entry;
  return (
    <li className={FULL_ROW_CLASSES}>
      <Link
        {...taskLink(task)}
        className="flex min-h-11 min-w-0 flex-1 items-center gap-3 px-3 py-1.5 hover:bg-hover"
      >
        <span className="w-6 shrink-0 text-end text-xs text-muted tabular-nums">
          {entry.position}
        </span>
        <PriorityIcon priority={entry.priority} />
        <span className="flex min-w-0 flex-1 gap-x-3 max-md:flex-col md:items-center">
          <span className="flex min-w-0 flex-1 gap-3">
            <span className="shrink-0 text-muted tabular-nums md:w-11">{task}</span>
            <span className="truncate font-medium">{entry.title}</span>
          </span>
          <span className="flex min-w-0 text-xs md:w-44">
            {waiting && !ORDINARY_WAITS.includes(waiting.reason) ? (
              <WaitingLine waiting={waiting} />
            ) : (
              <Status {...ENTRY_STATE_STYLES[entry.state]} />
            )}
          </span>
        </span>
        <span
          title={t("The expected wait, if no further check fails")}
          className="shrink-0 text-end text-xs text-muted tabular-nums md:w-24"
        >
          {wait !== null && formatWait(wait)}
        </span>
      </Link>
    </li>
  );
}

/** Each base branch has an order of its own. */
function Entries({ queue }: { queue: MergeQueue }) {
  const bases = [...new Set(queue.entries.map((entry) => entry.base))];
  const unlisted = queue.length - queue.entries.length;
  return (
    <Section
      title={t("Order")}
      action={
        <span className="shrink-0 self-end pe-3 text-xs text-muted max-md:hidden">
          {t("Expected wait")}
        </span>
      }
      description={
        queue.merge_batching
          ? t("By priority, then by arrival. One check can cover several tasks.")
          : t("By priority, then by arrival. Batching is off, so each task is checked alone.")
      }
    >
      {bases.map((base) => (
        <div key={base} className="flex flex-col gap-2">
          {bases.length > 1 && (
            <h3 className="pt-1 text-xs font-medium wrap-anywhere text-muted">
              {base ? t("Into {base}", { base }) : t("Into the default branch")}
            </h3>
          )}
          <RowList>
            {queue.entries
              .filter((entry) => entry.base === base)
              .map((entry) => (
                <EntryRow key={entry.task} entry={entry} />
              ))}
          </RowList>
        </div>
      ))}
      {unlisted > 0 && (
        <p className="text-muted">
          {t("{n} more task is not shown.|{n} more tasks are not shown.", { n: unlisted })}
        </p>
      )}
    </Section>
  );
}

function FlakyCheckRow({ check }: { check: FlakyCheck }) {
  return (
    <li className={FULL_ROW_CLASSES}>
      <details className="group min-w-0 flex-1">
        <summary className="flex min-h-11 list-none items-center gap-3 px-3 hover:bg-hover">
          <ChevronRight className="size-3.5! text-muted group-open:rotate-90" />
          <code className="min-w-0 flex-1 truncate font-mono text-xs">{check.command}</code>
          <span className="max-w-32 truncate text-xs text-muted">{check.worker}</span>
          <RelativeTime at={check.at} className="w-16 text-end text-xs" />
        </summary>
        <div className="flex flex-col gap-2 px-3 pt-2 pb-3 md:ps-9">
          <Markdown text={check.output} />
          <Link {...activityLink(check.task)} className="link w-fit text-xs">
            {t("The full output, in the activity of {task}", { task: check.task })}
          </Link>
        </div>
      </details>
    </li>
  );
}

function QueueView({ queue }: { queue: MergeQueue }) {
  const emptyHint = t("A task waits here from when it is merged until it has landed.");
  if (queue.length === 0 && queue.flaky_checks.length === 0) {
    return (
      <EmptyState icon={GitMerge} title={t("The merge queue is empty")}>
        {emptyHint}
      </EmptyState>
    );
  }
  return (
    <Column wide>
      {queue.length === 0 ? (
        <EmptyText>{t("The merge queue is empty")}</EmptyText>
      ) : (
        <>
          <Summary queue={queue} />
          <Section title={t("Under test")}>
            <RowList emptyText={t("No check is running.")}>
              {queue.candidates.map((candidate) => (
                <CandidateRow key={candidate.id} candidate={candidate} queue={queue} />
              ))}
            </RowList>
          </Section>
          <Entries queue={queue} />
        </>
      )}
      {queue.flaky_checks.length > 0 && (
        <Section
          title={t("Flaky checks")}
          description={t("Each of these failed, and then passed on the same files.")}
        >
          <RowList>
            {queue.flaky_checks.map((check) => (
              <FlakyCheckRow key={`${check.tree} ${check.at}`} check={check} />
            ))}
          </RowList>
        </Section>
      )}
    </Column>
  );
}

export function MergeQueueTab({ project }: { project: string }) {
  const query = useApiQuery(
    "GET /projects/{project}/merge-queue",
    { project },
    { pollMs: POLL_MS },
  );
  return <QueryResult query={query}>{(queue) => <QueueView queue={queue} />}</QueryResult>;
}
