// What tasks and issues share: writing one, editing it, and the head and the properties of its page.
import { Link } from "@tanstack/react-router";
import { Box } from "lucide-react";
import type { ReactNode } from "react";
import { useAgents, useProjects } from "@/api/directory";
import type { Priority } from "@/api/types";
import { t } from "@/i18n";
import { usePhone, useRoomy } from "@/lib/browser";
import { projectPlace } from "@/lib/places";
import { splitList } from "@/lib/text";
import { useParameters } from "@/lib/useParameters";
import { FormDialog } from "@/ui/dialog";
import { TextArea, TextField } from "@/ui/form";
import { Property, Tabs, type Tab } from "@/ui/layout";
import { Ago, Chip } from "@/ui/marks";
import { Person, useActorChoices } from "@/ui/people";
import { Picker, type Choice } from "@/ui/Picker";
import { priorityChoices } from "./words";

interface Written {
  key: string;
  title: string;
  description: string;
  labels: string[];
  project: string;
  priority: Priority;
  creator: string;
  created_at: string;
}

export const useProjectChoices = (): Choice[] =>
  (useProjects().data ?? []).map(({ name }) => ({
    value: name,
    label: name,
    icon: <Box className="mx-0.5 text-muted" />,
  }));

/** People, and the agents that the reader may direct. */
export function useAssigneeChoices(current?: string | null) {
  const agents = useAgents().data ?? [];
  const directable = (name: string) => agents.some((it) => it.name === name && it.actions.includes("direct"));
  return useActorChoices((it) => it.kind === "person" || it.name === current || directable(it.name));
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
  save,
  children,
}: {
  item: Written;
  save: (
    changes: Pick<Written, "title" | "description" | "labels">,
    field: (name: string) => string,
  ) => Promise<unknown>;
  children?: ReactNode;
}) {
  return (
    <FormDialog
      wide
      title={t("Edit {name}", { name: item.key })}
      action={t("Save")}
      onSubmit={({ text }) => {
        const labels = splitList(text("labels"));
        return save({ title: text("title"), description: text("description"), labels }, text);
      }}
    >
      <TextField name="title" label={t("Title")} defaultValue={item.title} required maxLength={500} />
      <TextArea name="description" label={t("Description")} defaultValue={item.description} />
      <TextField
        name="labels"
        label={t("Labels")}
        hint={t("Separated by commas.")}
        defaultValue={item.labels.join(", ")}
      />
      {children}
    </FormDialog>
  );
}

export function SharedProperties({
  item,
  setPriority,
}: {
  item: Written;
  setPriority?: (priority: Priority) => unknown;
}) {
  return (
    <>
      <Property label={t("Priority")}>
        <Picker
          label={t("Priority")}
          choices={priorityChoices}
          value={item.priority}
          disabled={!setPriority}
          onPick={(it) => setPriority?.(it)}
        />
      </Property>
      <Property label={t("Project")}>
        <Link {...projectPlace(item.project)} className="flex min-w-0 items-center gap-2 hover:underline">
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

export function Head({ item, children }: { item: Written; children: ReactNode }) {
  return (
    <div className="flex flex-col gap-4 px-4 pt-7 pb-3 md:px-6">
      <div>
        <h2 className="text-xl font-semibold tracking-tight wrap-anywhere">{item.title}</h2>
        <p className="mt-2 flex items-center gap-2 text-muted">
          <Person name={item.creator} className="text-soft" />·<Ago at={item.created_at} />
        </p>
      </div>
      {children}
    </div>
  );
}

/** Tabs with a rail beside them. Where there is no room, the rail is one more tab. */
export function WithRail({ label, tabs, rail }: { label: string; tabs: (Tab | false)[]; rail: ReactNode }) {
  const [{ tab }] = useParameters<"tab">();
  const roomy = useRoomy();
  if (usePhone()) return <Tabs label={label} tabs={[...tabs, { id: "details", label: t("Details"), content: rail }]} />;
  const [only, second] = tabs.filter((it) => it !== false);
  return (
    <div className="flex min-h-0 flex-1">
      {second ? (
        <Tabs label={label} tabs={tabs} />
      ) : (
        <div className="flex min-w-0 flex-1 flex-col">{only?.content}</div>
      )}
      {(roomy || !tabs.some((it) => it && it.id === tab && it.wide)) && rail}
    </div>
  );
}
