// The list of issues, with filters.
import { Link } from "@tanstack/react-router";
import { CircleDot, Plus } from "lucide-react";
import { usePagedList } from "@/api/cache";
import type { Input, Issue, IssueState } from "@/api/types";
import { useProjectChoices } from "@/features/projects/choices";
import { priorityChoices, PriorityIcon } from "@/features/tasks/priority";
import { StateIcon } from "@/features/tasks/StateIcon";
import { t } from "@/i18n";
import { conversationLink } from "@/lib/links";
import { useSearchParams } from "@/lib/useSearchParams";
import { ActorLabel } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Filters, labelFilter } from "@/ui/Filters";
import { Chip } from "@/ui/indicators";
import { PageHeader, SegmentedControl } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";
import { RelativeTime } from "@/ui/time";
import { VirtualList } from "@/ui/VirtualList";
import { ISSUE_STATE_STYLES } from "./labels";
import { NewIssueDialog } from "./NewIssueDialog";

const getKey = (issue: Issue) => issue.id;

function IssueRow({ issue }: { issue: Issue }) {
  return (
    <Link {...conversationLink(issue.key)} className="row">
      <span className="max-md:hidden">
        <PriorityIcon priority={issue.priority} />
      </span>
      <span className="shrink-0 text-muted tabular-nums md:w-11">{issue.key}</span>
      <StateIcon stateStyle={ISSUE_STATE_STYLES[issue.state]} labeled />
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
        <ActorLabel name={issue.creator} className="w-32 text-soft" />
      </span>
      <RelativeTime at={issue.updated_at} className="text-end text-xs md:w-16" />
    </Link>
  );
}

const STATES_BY_FILTER: Record<string, IssueState[]> = {
  active: ["open", "in_progress"],
  finished: ["resolved", "closed", "withdrawn"],
  all: [],
};

export function IssuesPage() {
  const [{ show = "active", project, priority, label }, setParams] = useSearchParams<
    "show" | "project" | "priority" | "label"
  >();
  const issues = usePagedList("GET /issues", {
    state: STATES_BY_FILTER[show],
    project,
    priority,
    label,
  } as Input<"GET /issues">);
  const createButton = (
    <Button
      icon={Plus}
      variant="primary"
      onClick={() => openDialog(<NewIssueDialog project={project} />)}
    >
      {t("New issue")}
    </Button>
  );
  const empty = (
    <EmptyState icon={CircleDot} title={t("No issues here")} action={createButton}>
      {t("A problem or an idea. No work starts until you create a task from it.")}
    </EmptyState>
  );
  return (
    <>
      <PageHeader title={t("Issues")}>{createButton}</PageHeader>
      <Filters
        filters={[
          { name: "project", label: t("Project"), choices: useProjectChoices() },
          { name: "priority", label: t("Priority"), choices: priorityChoices },
          labelFilter(issues.data ?? [], label),
        ]}
      >
        <SegmentedControl
          label={t("State")}
          value={show}
          onChange={(next) => setParams({ show: next })}
          segments={[
            { value: "active", label: t("Active") },
            { value: "finished", label: t("Finished") },
            { value: "all", label: t("All") },
          ]}
        />
      </Filters>
      <QueryResult query={issues} empty={empty}>
        {(items) => (
          <VirtualList
            label={t("Issues")}
            items={items}
            getKey={getKey}
            rowHeight={40}
            onNearEnd={issues.loadMore}
          >
            {(issue) => <IssueRow issue={issue} />}
          </VirtualList>
        )}
      </QueryResult>
    </>
  );
}
