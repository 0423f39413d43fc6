import { Link, useParams } from "@tanstack/react-router";
import { ListTodo, MessageSquare, Plus } from "lucide-react";
import { change, useAll, useRead } from "@/api/cache";
import type { Agent, WorkKind } from "@/api/types";
import { ActivityLog } from "@/features/activity/ActivityLog";
import { StepLine } from "@/features/activity/StepLine";
import { Memory } from "@/features/memory/Notes";
import { Reflection } from "@/features/memory/Reflection";
import { SkillsSection } from "@/features/roles/SkillsTab";
import { NewTask } from "@/features/tasks/NewTask";
import { WaitingLine } from "@/features/tasks/words";
import { UsageFacts } from "@/features/usage/UsageFacts";
import { t } from "@/i18n";
import { placeOf, workerPlace } from "@/lib/places";
import { Markdown } from "@/markdown/Markdown";
import { Button, buttonClass } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Failure } from "@/ui/form";
import { Column, Header, Property, Section, Tabs } from "@/ui/layout";
import { Ago, Chip } from "@/ui/marks";
import { Avatar, Name, Person } from "@/ui/people";
import { Empty, Loaded } from "@/ui/states";
import { AgentActions } from "./AgentActions";
import { Doing } from "./AgentTable";
import { Placement } from "./Placement";
import { Environment } from "./Environment";
import { Sharing } from "./Sharing";
import { AgentStatus, PERMISSIONS } from "./words";

function Profile({ item }: { item: Agent }) {
  const agent = item.name;
  return (
    <Column>
      <div className="flex flex-wrap items-center gap-x-4 gap-y-3">
        <Avatar name={agent} size="large" />
        <div className="min-w-40 flex-1 basis-0">
          <h2 className="flex items-center gap-2 text-xl font-semibold tracking-tight">
            <Name name={agent} />
          </h2>
          {!item.failure && <Doing agent={item} />}
        </div>
        {item.actions.includes("direct") && (
          <div className="flex gap-2">
            <Link {...placeOf(`@${agent}`)} className={buttonClass()}>
              <MessageSquare className="size-3.5!" />
              {t("[verb]Message")}
            </Link>
            <Button icon={Plus} onClick={() => openDialog(<NewTask initial={{ assignee: agent }} />)}>
              {t("Give a task")}
            </Button>
          </div>
        )}
      </div>
      {item.failure && <Failure>{item.failure}</Failure>}
      <dl className="card grid gap-x-6 px-4 py-2 md:grid-cols-2">
        {item.worker && (
          <Property label={t("Worker")}>
            <Link {...workerPlace(item.worker)} className="link">
              {item.worker}
            </Link>
          </Property>
        )}
        {item.role && <Property label={t("Role")}>{item.role}</Property>}
        <Property label={t("Runtime")}>{item.runtime}</Property>
        <Property label={t("Model")}>{item.model ?? t("The CLI's default")}</Property>
        <Property label={t("Permission")}>{PERMISSIONS[item.permission]}</Property>
        <Property label={t("Owner")}>
          <Person name={item.owner} />
        </Property>
        <Property label={t("Created")}>
          <Ago at={item.created_at} className="text-ink!" />
        </Property>
      </dl>
      {item.instructions && (
        <Section title={t("Instructions")}>
          <Markdown text={item.instructions} />
        </Section>
      )}
      <SkillsSection
        skills={item.skills}
        save={item.actions.includes("edit") && ((skills) => change("PATCH /agents/{agent}", { agent, skills }))}
      />
      <Section title={t("Usage")}>
        <div className="card px-4 py-2">
          <UsageFacts usage={item.usage} />
        </div>
      </Section>
      {item.lifecycle !== "archived" && <Placement item={item} />}
      {item.lifecycle !== "archived" && (
        <Sharing
          item={item}
          warning={t("Whoever may direct an agent can run code on its worker.")}
          editable={item.actions.includes("edit")}
          save={(changes) => change("PATCH /agents/{agent}", { agent, ...changes })}
        />
      )}
    </Column>
  );
}

const KINDS: Record<WorkKind, string> = {
  task: t("Task"),
  review: t("Review"),
  conversation: t("Chat"),
  reflection: t("Reflection"),
};

function Queue({ agent }: { agent: Agent }) {
  const empty = (
    <Empty icon={ListTodo} title={t("Nothing is queued")}>
      {t("An idle agent makes no model calls.")}
    </Empty>
  );
  return (
    <Loaded query={useAll("GET /agents/{agent}/work", { agent: agent.name })} empty={empty}>
      {(items) => (
        <div className="overflow-y-auto">
          {items.map((item) => (
            <Link key={item.id} {...placeOf(item.task ?? item.conversation)} className="row max-md:h-14!">
              <span className="w-11 shrink-0 text-muted max-md:w-auto max-md:min-w-7">{item.task}</span>
              <span className="flex min-w-0 flex-1 gap-x-3 max-md:flex-col md:items-center">
                <span className="truncate font-medium">{item.title}</span>
                <span className="min-w-24 md:flex-1">
                  {item.state === "active" && agent.step && !item.waiting ? (
                    <StepLine step={agent.step} />
                  ) : (
                    item.waiting && <WaitingLine waiting={item.waiting} />
                  )}
                </span>
              </span>
              <Chip className="max-md:hidden">{KINDS[item.kind]}</Chip>
              <Ago at={item.created_at} className="w-16 text-end text-xs max-md:hidden" />
            </Link>
          ))}
        </div>
      )}
    </Loaded>
  );
}

export function AgentPage() {
  const { agent } = useParams({ from: "/frame/agents/$agent" });
  return (
    <Loaded query={useRead("GET /agents/{agent}", { agent })}>
      {(item) => (
        <>
          <Header parent={{ label: t("Fleet"), to: "/fleet" }} title={item.name} detail={<AgentStatus agent={item} />}>
            <AgentActions item={item} />
          </Header>
          <Tabs
            key={item.id}
            label={item.name}
            tabs={[
              { id: "profile", label: t("Profile"), content: <Profile item={item} /> },
              { id: "queue", label: t("Queue"), content: <Queue agent={item} /> },
              {
                id: "memory",
                label: t("Memory"),
                content: (
                  <Memory of={{ agent: item.name }} writable={item.actions.includes("direct")}>
                    <Reflection agent={item.name} />
                  </Memory>
                ),
              },
              {
                id: "activity",
                label: t("Activity"),
                content: <ActivityLog of={{ agent: item.name }} working={item.step !== null} />,
              },
              item.actions.includes("edit") && {
                id: "environment",
                label: t("Environment"),
                content: <Environment agent={item} />,
              },
            ]}
          />
        </>
      )}
    </Loaded>
  );
}
