// The report's lists of inbox items and tasks. Each row shows the task's size and cost.
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";
import type { ReportedItem, ReportedTask } from "@/api/types";
import { inboxItemStyle } from "@/features/inbox/labels";
import { formatReportedCost } from "@/features/spending/formatCost";
import { TASK_STATE_STYLES } from "@/features/tasks/labels";
import { StateIcon } from "@/features/tasks/StateIcon";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
import { ActorLabel } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { Chip, TONE_CLASSES } from "@/ui/indicators";
import { Section } from "@/ui/layout";
import { RelativeTime } from "@/ui/time";

interface UnlistedProps {
  total: number;
  /** Undefined if the list is already as long as the server allows. */
  onShowMore?: () => void;
}

export function Unlisted({ total, listed, onShowMore }: UnlistedProps & { listed: number }) {
  if (total <= listed) return null;
  return (
    <p className="flex items-center justify-center gap-3 text-muted">
      {t("{n} more", { n: total - listed })}
      {onShowMore && <Button onClick={onShowMore}>{t("Show more")}</Button>}
    </p>
  );
}

export function ReportList({
  title,
  children,
  ...unlisted
}: UnlistedProps & { title: string; children: ReactNode[] }) {
  if (children.length === 0) return null;
  return (
    <Section title={title}>
      <ul className="card divide-y overflow-hidden">{children}</ul>
      <Unlisted {...unlisted} listed={children.length} />
    </Section>
  );
}

const ROW_CLASSES = "flex min-h-11 flex-wrap items-center gap-x-3 px-3 py-2 hover:bg-hover";

function Heading({ task, children }: { task: ReportedTask | null; children?: ReactNode }) {
  return (
    <span className="flex min-w-0 items-center gap-2">
      {task && <span className="shrink-0 text-muted tabular-nums">{task.key}</span>}
      {task && <span className="truncate font-medium">{task.title}</span>}
      {children}
    </span>
  );
}

function Detail({ text }: { text: string | null }) {
  return text && <span className="line-clamp-2 text-xs wrap-anywhere text-soft">{text}</span>;
}

/** Beside the title, or under it on a phone. */
function Facts({ task, at }: { task: ReportedTask | null; at: string }) {
  const diff = task?.diff;
  return (
    <span className="flex shrink-0 items-center gap-3 text-xs text-soft tabular-nums max-md:w-full max-md:ps-7 max-md:pt-1 max-md:*:empty:hidden">
      <span className="flex max-md:max-w-24 md:w-24">
        {task?.assignee && <ActorLabel name={task.assignee} />}
      </span>
      <span className="whitespace-nowrap md:w-32 md:text-end">
        {diff?.files === 0 && t("No changes")}
        {diff && diff.files > 0 && (
          <>
            {t("{n} file|{n} files", { n: diff.files })}{" "}
            <span className="text-good">+{diff.additions}</span>{" "}
            <span className="text-bad">−{diff.deletions}</span>
          </>
        )}
      </span>
      <span className="whitespace-nowrap md:w-22 md:text-end">
        {task && formatReportedCost(task.usage)}
      </span>
      <RelativeTime at={at} className="w-16 text-end max-md:hidden" />
    </span>
  );
}

export function ItemRow({ item }: { item: ReportedItem }) {
  const { label, icon: Icon, tone } = inboxItemStyle(item);
  return (
    <li>
      <Link to="/inbox" search={{ item: item.id } as never} className={ROW_CLASSES}>
        <Icon className={TONE_CLASSES[tone]} />
        <span className="flex min-w-0 flex-1 flex-col">
          <Heading task={item.task}>
            {item.task ? <Chip>{label}</Chip> : <span className="font-medium">{label}</span>}
          </Heading>
          <Detail text={item.summary} />
        </span>
        <Facts task={item.task} at={item.opened_at} />
      </Link>
    </li>
  );
}

export function TaskRow({ task }: { task: ReportedTask }) {
  return (
    <li>
      <Link {...taskLink(task.key)} className={ROW_CLASSES}>
        <StateIcon stateStyle={TASK_STATE_STYLES[task.state]} labeled />
        <span className="flex min-w-0 flex-1 flex-col">
          <Heading task={task}>
            {task.attempts > 1 && <Chip>{t("{n} attempts", { n: task.attempts })}</Chip>}
          </Heading>
          <Detail text={task.reason} />
        </span>
        <Facts task={task} at={task.at} />
      </Link>
    </li>
  );
}
