// What schedules and triggers share: the task that they make, their state, and what came of them.
import { Link } from "@tanstack/react-router";
import { Pause, Pencil, Play, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import type { Pages } from "@/api/cache";
import type { Firing, FiringOutcome, NewTask, Schedule, Trigger } from "@/api/types";
import { TaskChips, type Draft } from "@/features/tasks/NewTask";
import { t } from "@/i18n";
import { fullTime } from "@/i18n/format";
import { taskPlace } from "@/lib/places";
import { Markdown } from "@/markdown/Markdown";
import { Button } from "@/ui/Button";
import { confirm, openDialog } from "@/ui/dialog";
import { TextArea, TextField, type Values } from "@/ui/form";
import { Section } from "@/ui/layout";
import { Chip, Status, type StatusLook } from "@/ui/marks";
import { Menu } from "@/ui/Menu";
import { Person } from "@/ui/people";
import { Rows } from "@/ui/rows";
import { Loaded } from "@/ui/states";

/** What the fields do not show, such as a check command, is kept. */
export function useTemplate(initial: NewTask | null | undefined, hint?: string) {
  const [draft, setDraft] = useState<Draft>(initial ?? {});
  const fields = (
    <>
      <TextField name="title" label={t("Title")} required maxLength={500} defaultValue={initial?.title} hint={hint} />
      <TextArea name="description" label={t("Description")} defaultValue={initial?.description ?? ""} />
      <div className="flex flex-wrap gap-2">
        <TaskChips draft={draft} onChange={setDraft} />
      </div>
    </>
  );
  const read = ({ text, optional }: Values): NewTask => ({
    ...draft,
    title: text("title"),
    description: optional("description"),
  });
  return { fields, read };
}

export function Template({ task: { title, description, assignee, project } }: { task: NewTask }) {
  return (
    <div className="card flex flex-col gap-2 p-4">
      <p className="flex flex-wrap items-center gap-2">
        <span className="min-w-40 flex-1 text-base font-medium wrap-anywhere">{title}</span>
        {project && <Chip>{project}</Chip>}
        {assignee && <Person name={assignee} className="text-soft" />}
      </p>
      {description && <Markdown text={description} />}
    </div>
  );
}

export function AutomationStatus({ item }: { item: Schedule | Trigger }) {
  if (item.paused) return <Status tone="muted" label={t("Paused")} />;
  if (item.last?.outcome === "failed") return <Status tone="bad" label={t("Failed")} />;
  if ("next_at" in item && !item.next_at) return <Status tone="muted" label={t("Finished")} />;
  return <Status tone="good" label={t("[running]Active")} />;
}

interface ActionsProps {
  item: Schedule | Trigger;
  edit: ReactNode;
  pause: (paused: boolean) => Promise<unknown>;
  remove: () => Promise<unknown>;
}

export function AutomationMenu({ item: { name, paused, actions }, edit, pause, remove }: ActionsProps) {
  const askToRemove = () =>
    confirm({
      title: t("Delete {name}?", { name }),
      description: t("The tasks that it made stay."),
      action: t("Delete"),
      onSubmit: remove,
    });
  return (
    <Menu
      actions={[
        actions.includes("edit") && { label: t("Edit"), icon: Pencil, run: () => openDialog(edit) },
        actions.includes("pause") && {
          label: paused ? t("Resume") : t("Pause"),
          icon: paused ? Play : Pause,
          run: () => pause(!paused),
        },
        actions.includes("delete") && { label: t("Delete"), icon: Trash2, danger: true, run: askToRemove },
      ]}
    />
  );
}

const OUTCOMES: Record<FiringOutcome, StatusLook> = {
  done: { label: t("Ran"), tone: "good" },
  skipped: { label: t("Skipped"), tone: "muted" },
  failed: { label: t("Failed"), tone: "bad" },
};

export function Firings({ firings }: { firings: Pages<Firing> }) {
  return (
    <Section title={t("History")}>
      <Loaded query={firings}>
        {(items) => (
          <Rows none={t("Nothing has happened yet")}>
            {items.map(({ id, at, outcome, detail, tasks }) => (
              <li key={id} className="max-md:flex-wrap max-md:gap-y-0!">
                <time dateTime={at} className="shrink-0 text-muted tabular-nums max-md:flex-1 md:w-48">
                  {fullTime(at)}
                </time>
                <span className="flex min-w-0 flex-wrap gap-x-2 wrap-anywhere text-soft max-md:order-last max-md:w-full md:flex-1">
                  {tasks.map((key) => (
                    <Link key={key} {...taskPlace(key)} className="link">
                      {key}
                    </Link>
                  ))}
                  {detail}
                </span>
                <Status {...OUTCOMES[outcome]} />
              </li>
            ))}
          </Rows>
        )}
      </Loaded>
      {firings.more && (
        <Button className="self-center" onClick={firings.more}>
          {t("Show more")}
        </Button>
      )}
    </Section>
  );
}
