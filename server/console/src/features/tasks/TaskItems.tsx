// A task as a card on the board, and as a row in a list.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { memo } from "react";
import type { TaskCard } from "@/api/types";
import { MergeStateLine } from "@/features/repositories/CodeSection";
import { StepLine } from "@/features/runs/StepLine";
import { WaitingLine } from "@/features/runs/waitReasons";
import { TeamIcon } from "@/features/teams/choices";
import { taskLink } from "@/lib/links";
import { ActorLabel } from "@/ui/actors";
import { Chip } from "@/ui/indicators";
import { RelativeTime } from "@/ui/time";
import { TASK_STATE_STYLES } from "./labels";
import { PriorityIcon } from "./priority";
import { StateIcon } from "./StateIcon";

export function TaskStatusLine({ task: { step, waiting, landing } }: { task: TaskCard }) {
  if (waiting) return <WaitingLine waiting={waiting} />;
  if (step) return <StepLine step={step} />;
  return (
    landing && (
      <span className="text-xs text-muted">
        <MergeStateLine mergeState={landing} />
      </span>
    )
  );
}

/** Shows the assignee, or the team whose queue holds the task. */
export function Assignee({
  task: { assignee, team },
  className,
}: {
  task: TaskCard;
  className?: string;
}) {
  if (assignee) return <ActorLabel name={assignee} className={className} />;
  return (
    team && (
      <span className={clsx("inline-flex max-w-full min-w-0 items-center gap-2", className)}>
        <TeamIcon />
        <span className="truncate">{team}</span>
      </span>
    )
  );
}

export const BoardCard = memo(function BoardCard({ task }: { task: TaskCard }) {
  return (
    <div className="px-2 pb-2">
      <Link {...taskLink(task.key)} className="card flex flex-col gap-1.5 p-3 hover:border-edge">
        <span className="flex h-5 items-center gap-2 text-xs text-muted">
          <span className="tabular-nums">{task.key}</span>
          {task.priority !== "normal" && <PriorityIcon priority={task.priority} />}
          <Assignee task={task} className="ms-auto flex-row-reverse gap-1.5!" />
        </span>
        <span className="line-clamp-2 font-medium wrap-anywhere">{task.title}</span>
        {task.labels.length > 0 && (
          <span className="flex h-5 flex-wrap gap-1 overflow-hidden">
            {task.labels.map((label) => (
              <Chip key={label}>{label}</Chip>
            ))}
          </span>
        )}
        <span className="mt-0.5 empty:hidden">
          <TaskStatusLine task={task} />
        </span>
      </Link>
    </div>
  );
});

export const TaskRow = memo(function TaskRow({ task }: { task: TaskCard }) {
  return (
    <Link {...taskLink(task.key)} className="row max-md:h-14!">
      <span className="max-md:hidden">
        <PriorityIcon priority={task.priority} />
      </span>
      <span className="w-11 shrink-0 text-muted tabular-nums max-md:w-auto max-md:min-w-7">
        {task.key}
      </span>
      <StateIcon stateStyle={TASK_STATE_STYLES[task.state]} labeled />
      <span className="flex min-w-0 flex-1 gap-x-3 max-md:flex-col md:items-center">
        <span className="truncate font-medium">{task.title}</span>
        <span className="min-w-0 md:max-w-96 md:min-w-32 md:flex-1">
          <TaskStatusLine task={task} />
        </span>
      </span>
      {task.labels.slice(0, 2).map((label) => (
        <Chip key={label} className="max-lg:hidden">
          {label}
        </Chip>
      ))}
      <span className="flex shrink-0 text-soft max-md:max-w-24 md:w-32">
        <Assignee task={task} />
      </span>
      <RelativeTime at={task.updated_at} className="w-16 text-end text-xs max-md:hidden" />
    </Link>
  );
});
