import { Link, useParams } from "@tanstack/react-router";
import { ShieldAlert } from "lucide-react";
import { change, useRead } from "@/api/cache";
import type { Task } from "@/api/types";
import { ActivityLog } from "@/features/activity/ActivityLog";
import { StepLine } from "@/features/activity/StepLine";
import { CodeSection } from "@/features/changes/CodeSection";
import { changesTab } from "@/features/changes/tab";
import { FollowButton } from "@/features/conversation/ConversationView";
import { FilesSection } from "@/features/files/files";
import { PlanSections } from "@/features/plans/PlanSections";
import { usePlanTab } from "@/features/plans/views";
import { useTeamChoices } from "@/features/teams/choices";
import { totalTokens } from "@/features/usage/series";
import { UsageFacts } from "@/features/usage/UsageFacts";
import { t } from "@/i18n";
import { placeOf, triggerPlace } from "@/lib/places";
import { useParameters } from "@/lib/useParameters";
import { Header, Property, Rail, RailSection } from "@/ui/layout";
import { nobody, Person } from "@/ui/people";
import { Picker, type Choice } from "@/ui/Picker";
import { Loaded } from "@/ui/states";
import { SharedProperties, useAssigneeChoices, WithRail } from "./parts";
import { TaskActions } from "./TaskActions";
import { TaskThread } from "./TaskThread";
import { StateIcon, TASK_STATES, WaitingLine } from "./words";

interface WhoProps {
  label: string;
  none: string;
  name: string | null;
  teams?: Choice[];
  pick?: (name: string) => unknown;
}

function Who({ label, none, name, teams = [], pick }: WhoProps) {
  const choices = [nobody(none), ...useAssigneeChoices(name), ...teams];
  return (
    <Property label={label}>
      <Picker
        label={label}
        choices={choices}
        value={name ?? ""}
        placeholder={name && <Person name={name} />}
        disabled={!pick}
        onPick={(it) => pick?.(it)}
      />
    </Property>
  );
}

function TaskRail({ item }: { item: Task }) {
  const task = item.key;
  const editable = item.actions.includes("edit");
  const assign = (assignee: string) => change("POST /tasks/{task}/assign", { task, assignee });
  const review = (reviewer: string) => change("PATCH /tasks/{task}", { task, reviewer });
  return (
    <Rail label={t("Details")}>
      {(item.step || (item.waiting && item.state !== "blocked")) && (
        <div className="flex h-11 shrink-0 items-center">
          {item.waiting ? <WaitingLine waiting={item.waiting} /> : <StepLine step={item.step!} />}
        </div>
      )}
      <dl>
        <Property label={t("State")}>
          <span className="flex h-8 w-full items-center gap-2.5 ps-0.5 font-medium">
            <StateIcon look={TASK_STATES[item.state]} />
            {TASK_STATES[item.state].label}
          </span>
        </Property>
        <Who
          label={t("Assignee")}
          none={t("No assignee")}
          name={item.assignee ?? item.team}
          teams={useTeamChoices()}
          pick={item.actions.includes("assign") ? assign : undefined}
        />
        {item.assignee && item.team && <Property label={t("Team")}>{item.team}</Property>}
        <Who label={t("Reviewer")} none={t("No reviewer")} name={item.reviewer} pick={editable ? review : undefined} />
        <SharedProperties
          item={item}
          setPriority={editable ? (priority) => change("PATCH /tasks/{task}", { task, priority }) : undefined}
        />
      </dl>
      <dl>
        <Property label={t("Attempts")}>{t("{n} of {most}", { n: item.attempts, most: item.max_attempts })}</Property>
        {item.issue && (
          <Property label={t("Issue")}>
            <Link {...placeOf(item.issue)} className="link">
              {item.issue}
            </Link>
          </Property>
        )}
        {item.verified_by && (
          <Property label={t("Verified by")}>
            <Person name={item.verified_by} />
          </Property>
        )}
      </dl>
      {item.untrusted_trigger && (
        <p className="flex gap-2 text-xs text-soft">
          <ShieldAlert className="size-3.5! mt-px text-warn" />
          <span>
            <Link {...triggerPlace(item.untrusted_trigger)} className="link">
              {t("From an untrusted trigger")}
            </Link>
            <br />
            {t("It may at most edit files unasked, and only a person merges it.")}
          </span>
        </p>
      )}
      <PlanSections item={item} />
      <CodeSection task={item} />
      {totalTokens(item.usage) + item.usage.cost_usd > 0 && (
        <RailSection title={t("Usage")}>
          <UsageFacts usage={item.usage} />
        </RailSection>
      )}
      <FilesSection conversation={item.conversation} />
    </Rail>
  );
}

export function TaskPage() {
  const { task } = useParams({ from: "/frame/tasks/$task" });
  const [{ message }] = useParameters<"message">();
  const planTab = usePlanTab(task);
  return (
    <Loaded query={useRead("GET /tasks/{task}", { task })}>
      {(item) => (
        <>
          <Header
            parent={{ label: t("Tasks"), to: "/tasks" }}
            title={item.key}
            icon={<StateIcon look={TASK_STATES[item.state]} labelled />}
            detail={<span className="truncate max-md:hidden">{item.title}</span>}
          >
            <FollowButton id={item.conversation} />
            <TaskActions task={item} />
          </Header>
          <WithRail
            key={item.id}
            label={item.key}
            rail={<TaskRail item={item} />}
            tabs={[
              { id: "thread", label: t("Thread"), content: <TaskThread task={item} focus={message} /> },
              {
                id: "activity",
                label: t("Activity"),
                content: <ActivityLog of={{ task: item.key }} working={item.step !== null} />,
              },
              changesTab(item),
              planTab,
            ]}
          />
        </>
      )}
    </Loaded>
  );
}
