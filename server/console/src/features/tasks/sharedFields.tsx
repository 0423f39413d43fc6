// Form fields and page sections that tasks and issues share.
import { Link } from "@tanstack/react-router";
import { Box } from "lucide-react";
import type { ReactNode } from "react";
import type { Priority } from "@/api/types";
import { t } from "@/i18n";
import { projectLink } from "@/lib/links";
import { splitCommaList } from "@/lib/text";
import { ActorLabel } from "@/ui/actors";
import { FormDialog } from "@/ui/dialog";
import { TextArea, TextField } from "@/ui/form";
import { Chip } from "@/ui/indicators";
import { Property } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { RelativeTime } from "@/ui/time";
import { priorityChoices } from "./priority";

interface TaskOrIssue {
  key: string;
  title: string;
  description: string;
  labels: string[];
  project: string;
  priority: Priority;
  creator: string;
  created_at: string;
}

export function TitleAndDescription({
  title,
  description,
  hint,
}: {
  title?: string;
  description?: string;
  hint: string;
}) {
  return (
    <div className="flex flex-col gap-2">
      <input
        name="title"
        aria-label={t("Title")}
        placeholder={t("Title")}
        defaultValue={title}
        required
        maxLength={500}
        autoComplete="off"
        className="text-lg font-medium outline-none"
      />
      <textarea
        name="description"
        aria-label={t("Description")}
        placeholder={hint}
        defaultValue={description}
        className="field-sizing-content max-h-[40vh] min-h-28 resize-none text-base outline-none"
      />
    </div>
  );
}

export function EditDialog({
  item,
  onSave,
  children,
}: {
  item: TaskOrIssue;
  onSave: (
    changes: Pick<TaskOrIssue, "title" | "description" | "labels">,
    getField: (name: string) => string,
  ) => Promise<unknown>;
  children?: ReactNode;
}) {
  return (
    <FormDialog
      wide
      title={t("Edit {name}", { name: item.key })}
      submitLabel={t("Save")}
      onSubmit={({ text }) => {
        const labels = splitCommaList(text("labels"));
        return onSave({ title: text("title"), description: text("description"), labels }, text);
      }}
    >
      <TextField
        name="title"
        label={t("Title")}
        defaultValue={item.title}
        required
        maxLength={500}
      />
      <TextArea name="description" label={t("Description")} defaultValue={item.description} />
      <TextField
        name="labels"
        label={t("Labels")}
        hint={t("Comma-separated.")}
        defaultValue={item.labels.join(", ")}
      />
      {children}
    </FormDialog>
  );
}

export function SharedProperties({
  item,
  onPriorityChange,
}: {
  item: TaskOrIssue;
  onPriorityChange?: (priority: Priority) => unknown;
}) {
  return (
    <>
      <Property label={t("Priority")}>
        <Picker
          label={t("Priority")}
          choices={priorityChoices}
          value={item.priority}
          disabled={!onPriorityChange}
          onPick={(priority) => onPriorityChange?.(priority)}
        />
      </Property>
      <Property label={t("Project")}>
        <Link
          {...projectLink(item.project)}
          className="flex min-w-0 items-center gap-2 hover:underline"
        >
          <Box className="mx-0.5 text-muted" />
          <span className="truncate">{item.project}</span>
        </Link>
      </Property>
      {item.labels.length > 0 && (
        <Property label={t("Labels")}>
          <span className="flex flex-wrap gap-1 py-1.5">
            {item.labels.map((label) => (
              <Chip key={label}>{label}</Chip>
            ))}
          </span>
        </Property>
      )}
    </>
  );
}

export function ThreadHeader({ item, children }: { item: TaskOrIssue; children: ReactNode }) {
  return (
    <div className="flex flex-col gap-4 px-4 pt-7 pb-3 md:px-6">
      <div>
        <h2 className="text-xl font-semibold tracking-tight wrap-anywhere">{item.title}</h2>
        <p className="mt-2 flex items-center gap-2 text-muted">
          <ActorLabel name={item.creator} className="text-soft" />·
          <RelativeTime at={item.created_at} />
        </p>
      </div>
      {children}
    </div>
  );
}
