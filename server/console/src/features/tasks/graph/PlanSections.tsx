// A task's related tasks in its details panel: parent, dependencies, fallbacks and sub-tasks.
import { Link } from "@tanstack/react-router";
import { Plus, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import type { Task, TaskCard } from "@/api/types";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
import { Button, IconButton } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { DetailsSection } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { TASK_STATE_STYLES } from "../labels";
import { NewTaskDialog } from "../NewTaskDialog";
import { StateIcon } from "../StateIcon";
import { useTaskGraph } from "./graphViews";

function RelatedTasks({
  title,
  tasks,
  renderAction,
}: {
  title: string;
  tasks: TaskCard[];
  renderAction?: (key: string) => ReactNode;
}) {
  if (tasks.length === 0) return null;
  return (
    <DetailsSection title={title}>
      <ul aria-label={title}>
        {tasks.map(({ key, state, title: name }) => (
          <li key={key} className="-mx-2 flex items-center">
            <Link
              {...taskLink(key)}
              className="flex h-7 min-w-0 flex-1 items-center gap-2 rounded-md px-2 hover:bg-active"
            >
              <StateIcon stateStyle={TASK_STATE_STYLES[state]} labeled />
              <span className="text-muted tabular-nums">{key}</span>
              <span className="truncate">{name}</span>
            </Link>
            {renderAction?.(key)}
          </li>
        ))}
      </ul>
    </DetailsSection>
  );
}

function AddDependency({ task, onAdd }: { task: Task; onAdd: (key: string) => unknown }) {
  const [enabled, setEnabled] = useState(false);
  const tasks =
    useApiQuery("GET /tasks", { project: task.project, limit: 1000 }, { enabled }).data?.items ??
    [];
  const choices = tasks
    .filter(
      (other) =>
        other.key !== task.key &&
        other.state !== "canceled" &&
        !task.depends_on.includes(other.key),
    )
    .map(({ key, title, state }) => ({
      value: key,
      label: `${key} ${title}`,
      icon: <StateIcon stateStyle={TASK_STATE_STYLES[state]} />,
    }));
  const trigger = (
    <Button variant="ghost" icon={Plus} onClick={() => setEnabled(true)}>
      {t("Dependency")}
    </Button>
  );
  return <Picker label={t("Wait for a task")} choices={choices} onPick={onAdd} trigger={trigger} />;
}

export function PlanSections({ task }: { task: Task }) {
  const taskKey = task.key;
  const relatedTasks = useTaskGraph(taskKey)?.tasks ?? [];
  const editable = task.actions.includes("edit");
  if (!editable && relatedTasks.length < 2) return null;

  const setDependencies = (depends_on: string[]) =>
    mutateAndRefresh("PATCH /tasks/{task}", { task: taskKey, depends_on });
  const renderRemoveButton = (key: string) =>
    editable && (
      <IconButton
        label={t("Stop waiting for {key}", { key })}
        icon={X}
        onClick={() => setDependencies(task.depends_on.filter((other) => other !== key))}
      />
    );
  const subTaskDialog = <NewTaskDialog initial={{ parent: taskKey, project: task.project }} />;
  return (
    <div className="flex flex-col gap-1">
      <RelatedTasks
        title={t("Part of")}
        tasks={relatedTasks.filter((other) => other.key === task.parent)}
      />
      <RelatedTasks
        title={t("Needs")}
        tasks={relatedTasks.filter((other) => task.depends_on.includes(other.key))}
        renderAction={renderRemoveButton}
      />
      <RelatedTasks
        title={t("Needed by")}
        tasks={relatedTasks.filter((other) => other.depends_on.includes(taskKey))}
      />
      <RelatedTasks
        title={t("On failure")}
        tasks={relatedTasks.filter((other) => other.key === task.on_failure)}
      />
      <RelatedTasks
        title={t("Fallback for")}
        tasks={relatedTasks.filter((other) => other.key === task.fallback_for)}
      />
      <RelatedTasks
        title={t("Sub-tasks")}
        tasks={relatedTasks.filter((other) => other.parent === taskKey)}
      />
      {editable && (
        <div className="-mx-2 flex">
          <AddDependency task={task} onAdd={(key) => setDependencies([...task.depends_on, key])} />
          <Button variant="ghost" icon={Plus} onClick={() => openDialog(subTaskDialog)}>
            {t("Sub-task")}
          </Button>
        </div>
      )}
    </div>
  );
}
