// An agent's page: profile, queue, memory, activity and environment.
import { Link, useParams } from "@tanstack/react-router";
import { ListTodo, MessageSquare, Plus } from "lucide-react";
import { mutateAndRefresh, useApiQuery, useFullList } from "@/api/cache";
import type { Agent, WorkKind } from "@/api/types";
import { ActivityLog } from "@/features/activity/ActivityLog";
import { MemoryTab } from "@/features/memory/MemoryTab";
import { ReflectionSection } from "@/features/memory/ReflectionSection";
import { StepLine } from "@/features/runs/StepLine";
import { WaitingLine } from "@/features/runs/waitReasons";
import { SkillsSection } from "@/features/skills/SkillsTab";
import { UsageSummary } from "@/features/spending/UsageSummary";
import { NewTaskDialog } from "@/features/tasks/NewTaskDialog";
import { t } from "@/i18n";
import { conversationLink, workerLink } from "@/lib/links";
import { Markdown } from "@/markdown/Markdown";
import { ActorLabel, ActorName, Avatar } from "@/ui/actors";
import { Button, buttonClass } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { ErrorMessage } from "@/ui/form";
import { Chip } from "@/ui/indicators";
import { Column, PageHeader, Property, Section, Tabs } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";
import { RelativeTime } from "@/ui/time";
import { AgentActions } from "./AgentActions";
import { CurrentWork } from "./AgentTable";
import { EnvironmentTab } from "./EnvironmentTab";
import { FailoverSection } from "./failover";
import { AgentStatus, PERMISSION_LABELS, hasOwnSettings } from "./labels";
import { effortLabel } from "./modelFields";
import { SharingSection } from "./SharingSection";

function AgentProfile({ agent }: { agent: Agent }) {
  const agentName = agent.name;
  return (
    <Column>
      <div className="flex flex-wrap items-center gap-x-4 gap-y-3">
        <Avatar name={agentName} size="large" />
        <div className="min-w-40 flex-1 basis-0">
          <h2 className="flex items-center gap-2 text-xl font-semibold tracking-tight">
            <ActorName name={agentName} />
          </h2>
          {!agent.failure && <CurrentWork agent={agent} />}
        </div>
        {agent.actions.includes("direct") && (
          <div className="flex gap-2">
            <Link {...conversationLink(`@${agentName}`)} className={buttonClass()}>
              <MessageSquare className="size-3.5!" />
              {t("[verb]Message")}
            </Link>
            <Button
              icon={Plus}
              onClick={() => openDialog(<NewTaskDialog initial={{ assignee: agentName }} />)}
            >
              {t("Assign a task")}
            </Button>
          </div>
        )}
      </div>
      {agent.failure && <ErrorMessage>{agent.failure}</ErrorMessage>}
      <dl className="card grid gap-x-6 px-4 py-2 md:grid-cols-2">
        {agent.worker && (
          <Property label={t("Worker")}>
            <Link {...workerLink(agent.worker)} className="link">
              {agent.worker}
            </Link>
          </Property>
        )}
        {agent.team && (
          <Property label={t("Team")}>
            <Link to="/fleet" search={{ tab: "teams" } as never} className="link">
              {agent.team}
            </Link>
          </Property>
        )}
        {agent.role && <Property label={t("Role")}>{agent.role}</Property>}
        <Property label={t("Runtime")}>{agent.runtime}</Property>
        <Property label={t("Model")}>{agent.model ?? t("CLI default")}</Property>
        <Property label={t("Effort")}>
          {agent.effort ? effortLabel(agent.effort) : t("CLI default")}
        </Property>
        <Property label={t("Permission")}>{PERMISSION_LABELS[agent.permission]}</Property>
        <Property label={t("Owner")}>
          <ActorLabel name={agent.owner} />
        </Property>
        <Property label={t("Created")}>
          <RelativeTime at={agent.created_at} className="text-ink!" />
        </Property>
      </dl>
      {agent.instructions && (
        <Section title={t("Instructions")}>
          <Markdown text={agent.instructions} />
        </Section>
      )}
      <SkillsSection
        skills={agent.skills}
        onSave={
          hasOwnSettings(agent) &&
          ((skills) => mutateAndRefresh("PATCH /agents/{agent}", { agent: agentName, skills }))
        }
      />
      <Section title={t("Usage")}>
        <div className="card px-4 py-2">
          <UsageSummary usage={agent.usage} />
        </div>
      </Section>
      {agent.lifecycle !== "archived" && <FailoverSection agent={agent} />}
      {agent.lifecycle !== "archived" && (
        <SharingSection
          resource={agent}
          warning={t("Anyone who can direct this agent can run code on its worker.")}
          editable={hasOwnSettings(agent)}
          onSave={(changes) =>
            mutateAndRefresh("PATCH /agents/{agent}", { agent: agentName, ...changes })
          }
        />
      )}
    </Column>
  );
}

const WORK_KIND_LABELS: Record<WorkKind, string> = {
  task: t("Task"),
  review: t("Review"),
  conversation: t("Chat"),
  reflection: t("Reflection"),
};

function AgentQueue({ agent }: { agent: Agent }) {
  const empty = (
    <EmptyState icon={ListTodo} title={t("Nothing is queued")}>
      {t("An idle agent makes no model calls.")}
    </EmptyState>
  );
  return (
    <QueryResult
      query={useFullList("GET /agents/{agent}/work", { agent: agent.name })}
      empty={empty}
    >
      {(items) => (
        <div className="overflow-y-auto">
          {items.map((workItem) => (
            <Link
              key={workItem.id}
              {...conversationLink(workItem.task ?? workItem.conversation)}
              className="row max-md:h-14!"
            >
              <span className="w-11 shrink-0 text-muted max-md:w-auto max-md:min-w-7">
                {workItem.task}
              </span>
              <span className="flex min-w-0 flex-1 gap-x-3 max-md:flex-col md:items-center">
                <span className="truncate font-medium">{workItem.title}</span>
                <span className="min-w-24 md:flex-1">
                  {workItem.state === "active" && agent.step && !workItem.waiting ? (
                    <StepLine step={agent.step} />
                  ) : (
                    workItem.waiting && <WaitingLine waiting={workItem.waiting} />
                  )}
                </span>
              </span>
              <Chip className="max-md:hidden">{WORK_KIND_LABELS[workItem.kind]}</Chip>
              <RelativeTime
                at={workItem.created_at}
                className="w-16 text-end text-xs max-md:hidden"
              />
            </Link>
          ))}
        </div>
      )}
    </QueryResult>
  );
}

export function AgentPage() {
  const { agent: agentName } = useParams({ from: "/shell/agents/$agent" });
  return (
    <QueryResult query={useApiQuery("GET /agents/{agent}", { agent: agentName })}>
      {(agent) => (
        <>
          <PageHeader
            parent={{ label: t("Fleet"), to: "/fleet" }}
            title={agent.name}
            detail={<AgentStatus agent={agent} />}
          >
            <AgentActions agent={agent} />
          </PageHeader>
          <Tabs
            key={agent.id}
            label={agent.name}
            tabs={[
              { id: "profile", label: t("Profile"), content: <AgentProfile agent={agent} /> },
              { id: "queue", label: t("Queue"), content: <AgentQueue agent={agent} /> },
              {
                id: "memory",
                label: t("Memory"),
                content: (
                  <MemoryTab
                    owner={{ agent: agent.name }}
                    writable={agent.actions.includes("direct")}
                  >
                    <ReflectionSection agent={agent.name} />
                  </MemoryTab>
                ),
              },
              {
                id: "activity",
                label: t("Activity"),
                content: (
                  <ActivityLog source={{ agent: agent.name }} working={agent.step !== null} />
                ),
              },
              hasOwnSettings(agent) && {
                id: "environment",
                label: t("Environment"),
                content: <EnvironmentTab agent={agent} />,
              },
            ]}
          />
        </>
      )}
    </QueryResult>
  );
}
