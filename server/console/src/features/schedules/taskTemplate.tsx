// The task that a schedule or a trigger creates, as form fields and as a card.
import { useState } from "react";
import type { NewTask } from "@/api/types";
import { describeModel, TaskModelFields } from "@/features/agents/modelFields";
import { TaskPickers, type TaskDraft } from "@/features/tasks/NewTaskDialog";
import { t } from "@/i18n";
import { Markdown } from "@/markdown/Markdown";
import { ActorLabel } from "@/ui/actors";
import { TextArea, TextField, type FormValues } from "@/ui/form";
import { Chip } from "@/ui/indicators";

/** Preserves template fields that the form does not show, such as a check command. */
export function useTaskTemplate(initial: NewTask | null | undefined, hint?: string) {
  const [draft, setDraft] = useState<TaskDraft>(initial ?? {});
  const fields = (
    <>
      <TextField
        name="title"
        label={t("Title")}
        required
        maxLength={500}
        defaultValue={initial?.title}
        hint={hint}
      />
      <TextArea
        name="description"
        label={t("Description")}
        defaultValue={initial?.description ?? ""}
      />
      <div className="flex flex-wrap gap-2">
        <TaskPickers draft={draft} onChange={setDraft} />
      </div>
      <TaskModelFields initial={initial} />
    </>
  );
  const read = ({ text, optional }: FormValues): NewTask => ({
    ...draft,
    title: text("title"),
    description: optional("description"),
    model: optional("model"),
    effort: optional("effort"),
  });
  return { fields, read };
}

export function TaskTemplateCard({
  task: { title, description, assignee, project, model, effort },
}: {
  task: NewTask;
}) {
  return (
    <div className="card flex flex-col gap-2 p-4">
      <p className="flex flex-wrap items-center gap-2">
        <span className="min-w-40 flex-1 text-base font-medium wrap-anywhere">{title}</span>
        {(model ?? effort) && <Chip>{describeModel({ model, effort })}</Chip>}
        {project && <Chip>{project}</Chip>}
        {assignee && <ActorLabel name={assignee} className="text-soft" />}
      </p>
      {description && <Markdown text={description} />}
    </div>
  );
}
