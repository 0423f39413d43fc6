import { Link, useNavigate } from "@tanstack/react-router";
import { CircleDot, Plus } from "lucide-react";
import { useState } from "react";
import { change, usePages } from "@/api/cache";
import { useProjects } from "@/api/directory";
import type { Input, Issue, IssueState, Priority } from "@/api/types";
import { TitleAndDescription, useProjectChoices } from "@/features/tasks/parts";
import { priorityChoices, PriorityIcon, StateIcon } from "@/features/tasks/words";
import { t } from "@/i18n";
import { placeOf } from "@/lib/places";
import { useParameters } from "@/lib/useParameters";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Filters, labelFilter } from "@/ui/Filters";
import { Header, Segments } from "@/ui/layout";
import { Ago, Chip } from "@/ui/marks";
import { Person } from "@/ui/people";
import { Picker } from "@/ui/Picker";
import { Empty, Loaded } from "@/ui/states";
import { VirtualList } from "@/ui/VirtualList";
import { ISSUE_STATES } from "./words";

export function NewIssue(initial: { project?: string }) {
  const navigate = useNavigate();
  const [project, setProject] = useState(initial.project);
  const [priority, setPriority] = useState<Priority>("normal");
  const usualProject = useProjects().data?.find((it) => it.default)?.name;
  return (
    <FormDialog
      wide
      title={t("New issue")}
      action={t("Create issue")}
      onSubmit={async ({ text, optional }) => {
        const { key } = await change("POST /issues", {
          title: text("title"),
          description: optional("description"),
          project,
          priority,
        });
        await navigate(placeOf(key));
      }}
    >
      <TitleAndDescription hint={t("A problem or an idea. Nobody starts work until a task is made of it.")} />
      <div className="flex flex-wrap gap-2">
        <Picker look="chip" label={t("Priority")} choices={priorityChoices} value={priority} onPick={setPriority} />
        <Picker
          look="chip"
          label={t("Project")}
          choices={useProjectChoices()}
          value={project ?? usualProject}
          onPick={setProject}
        />
      </div>
    </FormDialog>
  );
}

const keyOf = (issue: Issue) => issue.id;

function Row({ issue }: { issue: Issue }) {
  return (
    <Link {...placeOf(issue.key)} className="row">
      <span className="max-md:hidden">
        <PriorityIcon priority={issue.priority} />
      </span>
      <span className="shrink-0 text-muted tabular-nums md:w-11">{issue.key}</span>
      <StateIcon look={ISSUE_STATES[issue.state]} labelled />
      <span className="flex-1 truncate font-medium">{issue.title}</span>
      <span className="flex items-center gap-3 max-md:hidden">
        {issue.tasks.length > 0 && (
          <span className="text-xs whitespace-nowrap text-muted">
            {t("{n} task|{n} tasks", { n: issue.tasks.length })}
          </span>
        )}
        {issue.labels.slice(0, 2).map((label) => (
          <Chip key={label}>{label}</Chip>
        ))}
        <Person name={issue.creator} className="w-32 text-soft" />
      </span>
      <Ago at={issue.updated_at} className="text-end text-xs md:w-16" />
    </Link>
  );
}

const SHOWN: Record<string, IssueState[]> = {
  active: ["open", "in_progress"],
  finished: ["resolved", "closed", "withdrawn"],
  all: [],
};

export function IssuesPage() {
  const [{ show = "active", project, priority, label }, set] = useParameters<
    "show" | "project" | "priority" | "label"
  >();
  const issues = usePages("GET /issues", { state: SHOWN[show], project, priority, label } as Input<"GET /issues">);
  const create = (
    <Button icon={Plus} look="primary" onClick={() => openDialog(<NewIssue project={project} />)}>
      {t("New issue")}
    </Button>
  );
  const empty = (
    <Empty icon={CircleDot} title={t("No issues here")} action={create}>
      {t("A problem or an idea. Nobody starts work until a task is made of it.")}
    </Empty>
  );
  return (
    <>
      <Header title={t("Issues")}>{create}</Header>
      <Filters
        filters={[
          { name: "project", label: t("Project"), choices: useProjectChoices() },
          { name: "priority", label: t("Priority"), choices: priorityChoices },
          labelFilter(issues.data ?? [], label),
        ]}
      >
        <Segments
          label={t("State")}
          value={show}
          onChange={(next) => set({ show: next })}
          segments={[
            { value: "active", label: t("Active") },
            { value: "finished", label: t("Finished") },
            { value: "all", label: t("All") },
          ]}
        />
      </Filters>
      <Loaded query={issues} empty={empty}>
        {(items) => (
          <VirtualList label={t("Issues")} items={items} keyOf={keyOf} rowHeight={40} onEnd={issues.more}>
            {(issue) => <Row issue={issue} />}
          </VirtualList>
        )}
      </Loaded>
    </>
  );
}
