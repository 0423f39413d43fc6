// A task's description, its result or the reason it stopped, and its thread.
import clsx from "clsx";
import type { ReactNode } from "react";
import type { Task } from "@/api/types";
import { ConversationView } from "@/features/conversations/ConversationView";
import { t } from "@/i18n";
import { Markdown } from "@/markdown/Markdown";
import { TASK_STATE_STYLES } from "./labels";
import { ThreadHeader } from "./sharedFields";
import { StateIcon } from "./StateIcon";

function OutcomeCard({
  task,
  title,
  children,
}: {
  task: Task;
  title: string;
  children: ReactNode;
}) {
  return (
    <section
      aria-label={title}
      className={clsx(
        "flex flex-col gap-1.5 rounded-lg border p-3.5",
        task.state === "blocked" ? "border-bad/30 bg-bad/4" : "bg-sunken",
      )}
    >
      <p className="flex items-center gap-2 font-medium">
        <StateIcon stateStyle={TASK_STATE_STYLES[task.state]} />
        {title}
      </p>
      {children}
    </section>
  );
}

export function TaskThread({
  task,
  ...view
}: {
  task: Task;
  focus?: string | null;
  initialPosition?: "top" | "end";
}) {
  const { state, summary, reason, description } = task;
  const finished = state === "completed" || state === "verified";
  const header = (
    <ThreadHeader item={task}>
      {description && <Markdown text={description} />}
      {finished && summary && (
        <OutcomeCard task={task} title={t("Result from {name}", { name: task.completed_by ?? "" })}>
          <Markdown text={summary} />
        </OutcomeCard>
      )}
      {!finished && reason && (
        <OutcomeCard
          task={task}
          title={
            state === "blocked" || state === "canceled"
              ? TASK_STATE_STYLES[state].label
              : t("Sent back")
          }
        >
          <Markdown text={reason} />
        </OutcomeCard>
      )}
    </ThreadHeader>
  );
  return <ConversationView id={task.conversation} header={header} narrow {...view} />;
}
