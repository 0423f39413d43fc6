// A task's page: thread, activity, changes, plan and properties.
import { Link, useParams } from "@tanstack/react-router";
import { ShieldAlert } from "lucide-react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import type { Task } from "@/api/types";
import { ActivityLog } from "@/features/activity/ActivityLog";
import { effortLabel } from "@/features/agents/modelFields";
import { FollowButton } from "@/features/conversations/ConversationView";
import { FilesSection } from "@/features/files/attachments";
import { changesTab } from "@/features/repositories/changesTab";
import { CodeSection } from "@/features/repositories/CodeSection";
import { useFolderTab } from "@/features/repositories/folderTab";
import { useRevisions } from "@/features/repositories/revisions";
import { RunsSection } from "@/features/runs/RunsSection";
import { StepLine } from "@/features/runs/StepLine";
import { WaitingLine } from "@/features/runs/waitReasons";
import { totalTokens } from "@/features/spending/series";
import { UsageSummary } from "@/features/spending/UsageSummary";
import { useTeamChoices } from "@/features/teams/choices";
import { terminalTab } from "@/features/tunnels/terminalTab";
import { t } from "@/i18n";
import { conversationLink, triggerLink } from "@/lib/links";
import { useSearchParams } from "@/lib/useSearchParams";
import { ActorLabel, noActorChoice } from "@/ui/actors";
import { DetailsPanel, DetailsSection, PageHeader, Property } from "@/ui/layout";
import { Picker, type Choice } from "@/ui/Picker";
import { QueryResult } from "@/ui/states";
import { TabsWithDetails } from "@/ui/TabsWithDetails";
import { useAssigneeChoices } from "./choices";
import { usePlanTab } from "./graph/graphViews";
import { PlanSections } from "./graph/PlanSections";
import { TASK_STATE_STYLES } from "./labels";
import { PlanFirstProperty } from "./planFirst";
import { SharedProperties } from "./sharedFields";
import { StateIcon } from "./StateIcon";
import { TaskActions } from "./TaskActions";
import { TaskThread } from "./TaskThread";

interface ActorPropertyProps {
  label: string;
  emptyLabel: string;
  name: string | null;
  teams?: Choice[];
  onPick?: (name: string) => unknown;
}

function ActorProperty({ label, emptyLabel, name, teams = [], onPick }: ActorPropertyProps) {
  const choices = [noActorChoice(emptyLabel), ...teams, ...useAssigneeChoices(name)];
  return (
    <Property label={label}>
      <Picker
        label={label}
        choices={choices}
        value={name ?? ""}
        placeholder={name && <ActorLabel name={name} />}
        disabled={!onPick}
        onPick={(value) => onPick?.(value)}
      />
    </Property>
  );
}

function TaskDetails({ task }: { task: Task }) {
  const taskKey = task.key;
  const editable = task.actions.includes("edit");
  const assign = (assignee: string) =>
    mutateAndRefresh("POST /tasks/{task}/assign", { task: taskKey, assignee });
  const setReviewer = (reviewer: string) =>
    mutateAndRefresh("PATCH /tasks/{task}", { task: taskKey, reviewer });
  return (
    <DetailsPanel label={t("Details")}>
      {(task.step || (task.waiting && task.state !== "blocked")) && (
        <div className="flex h-11 shrink-0 items-center">
          {task.waiting ? <WaitingLine waiting={task.waiting} /> : <StepLine step={task.step!} />}
        </div>
      )}
      <dl>
        <Property label={t("State")}>
          <span className="flex h-8 w-full items-center gap-2.5 ps-0.5 font-medium">
            <StateIcon stateStyle={TASK_STATE_STYLES[task.state]} />
            {TASK_STATE_STYLES[task.state].label}
          </span>
        </Property>
        <ActorProperty
          label={t("Assignee")}
          emptyLabel={t("No assignee")}
          name={task.assignee ?? task.team}
          teams={useTeamChoices()}
          onPick={task.actions.includes("assign") ? assign : undefined}
        />
        {task.assignee && task.team && <Property label={t("Team")}>{task.team}</Property>}
        <ActorProperty
          label={t("Reviewer")}
          emptyLabel={t("No reviewer")}
          name={task.reviewer}
          onPick={editable ? setReviewer : undefined}
        />
        <PlanFirstProperty task={task} />
        <SharedProperties
          item={task}
          onPriorityChange={
            editable
              ? (priority) => mutateAndRefresh("PATCH /tasks/{task}", { task: taskKey, priority })
              : undefined
          }
        />
      </dl>
      <dl>
        <Property label={t("Attempts")}>
          {t("{n} of {total}", { n: task.attempts, total: task.max_attempts })}
        </Property>
        {task.worker && (
          <Property label={t("Worker")}>
            <Link to="/workers/$worker" params={{ worker: task.worker }} className="link">
              {task.worker}
            </Link>
          </Property>
        )}
        {task.folder && (
          <Property label={t("Folder")}>
            <bdi className="font-mono text-xs select-all">{task.folder}</bdi>
          </Property>
        )}
        {task.model && <Property label={t("Model")}>{task.model}</Property>}
        {task.effort && <Property label={t("Effort")}>{effortLabel(task.effort)}</Property>}
        {task.issue && (
          <Property label={t("Issue")}>
            <Link {...conversationLink(task.issue)} className="link">
              {task.issue}
            </Link>
          </Property>
        )}
        {task.verified_by && (
          <Property label={t("Verified by")}>
            <ActorLabel name={task.verified_by} />
          </Property>
        )}
      </dl>
      {task.untrusted_trigger && (
        <p className="flex gap-2 text-xs text-soft">
          <ShieldAlert className="size-3.5! mt-px text-warn" />
          <span>
            <Link {...triggerLink(task.untrusted_trigger)} className="link">
              {t("From an untrusted trigger")}
            </Link>
            <br />
            {t(
              "Outside a sandbox, this task needs approval for anything beyond editing files. Only a person can merge it.",
            )}
          </span>
        </p>
      )}
      <PlanSections task={task} />
      <CodeSection task={task} />
      {totalTokens(task.usage) + task.usage.cost_usd > 0 && (
        <DetailsSection title={t("Usage")}>
          <UsageSummary usage={task.usage} />
        </DetailsSection>
      )}
      <RunsSection task={taskKey} />
      <FilesSection conversation={task.conversation} />
    </DetailsPanel>
  );
}

export function TaskPage() {
  const { task: taskKey } = useParams({ from: "/shell/tasks/$task" });
  const [{ message }] = useSearchParams<"message">();
  const hasRevisions = Boolean(useRevisions(taskKey).data?.length);
  const query = useApiQuery("GET /tasks/{task}", { task: taskKey });
  const folderTab = useFolderTab(query.data);
  const planTab = usePlanTab(taskKey);
  return (
    <QueryResult query={query}>
      {(task) => (
        <>
          <PageHeader
            parent={{ label: t("Tasks"), to: "/tasks" }}
            title={task.key}
            icon={<StateIcon stateStyle={TASK_STATE_STYLES[task.state]} labeled />}
            detail={<span className="truncate max-md:hidden">{task.title}</span>}
          >
            <FollowButton id={task.conversation} />
            <TaskActions task={task} />
          </PageHeader>
          <TabsWithDetails
            key={task.id}
            label={task.key}
            details={<TaskDetails task={task} />}
            tabs={[
              {
                id: "thread",
                label: t("Thread"),
                content: <TaskThread task={task} focus={message} />,
              },
              {
                id: "activity",
                label: t("Activity"),
                content: <ActivityLog source={{ task: task.key }} working={task.step !== null} />,
              },
              changesTab(task, hasRevisions),
              folderTab,
              terminalTab(task),
              planTab,
            ]}
          />
        </>
      )}
    </QueryResult>
  );
}
