// The detail view of an inbox item, with the controls that resolve it.
import { Link, type LinkOptions } from "@tanstack/react-router";
import { ArrowUpRight, ChevronLeft, CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import type { Attention, AttentionKind } from "@/api/types";
import { ActivityLog } from "@/features/activity/ActivityLog";
import { AgentActions } from "@/features/agents/AgentActions";
import { ConversationView } from "@/features/conversations/ConversationView";
import { DeliveryLog, DestinationsSection } from "@/features/notifications/NotificationsTab";
import { changesTab } from "@/features/repositories/changesTab";
import { BudgetsSection } from "@/features/spending/BudgetsSection";
import { ProviderPauses } from "@/features/spending/pauses";
import { TaskActions } from "@/features/tasks/TaskActions";
import { TaskThread } from "@/features/tasks/TaskThread";
import { t } from "@/i18n";
import { agentLink, conversationLink } from "@/lib/links";
import { Button } from "@/ui/Button";
import { ErrorMessage } from "@/ui/form";
import { Column, Tabs } from "@/ui/layout";
import { QueryResult } from "@/ui/states";
import { InboxActions } from "./InboxActions";

interface InboxItemProps {
  item: Attention;
  title: string;
  resolved: boolean;
  onNext?: () => void;
}

function ActionBar({ children }: { children: ReactNode }) {
  return (
    <div className="flex shrink-0 flex-wrap items-center gap-2 border-b bg-sunken py-2 ps-4 pe-3 md:ps-5">
      {children}
    </div>
  );
}

/** The controls for item kinds that are not tied to a conversation. */
const CONTROLS_BY_KIND: Partial<Record<AttentionKind, ReactNode>> = {
  budget_warning: <BudgetsSection />,
  budget_spent: <BudgetsSection />,
  login: <ProviderPauses />,
  provider_limit: <ProviderPauses />,
  team_problem: (
    <Link to="/fleet" search={{ tab: "teams" } as never} className="link self-start">
      {t("Teams")}
    </Link>
  ),
  failed_automation: (
    <Link to="/schedules" className="link self-start">
      {t("Schedules")}
    </Link>
  ),
  repository_unavailable: (
    <Link to="/projects" className="link self-start">
      {t("Projects")}
    </Link>
  ),
  failed_destination: (
    <>
      <DestinationsSection />
      <DeliveryLog />
    </>
  ),
};

/** For these kinds the task's thread does not explain the problem, so the summary is shown. */
const STALLED_KINDS: AttentionKind[] = ["silent_run", "silent_job", "lost_worker", "failed_review"];

export function InboxItem({ item, title, resolved, onNext }: InboxItemProps) {
  const { chain, conversation, message } = item;
  const task = useApiQuery(
    "GET /tasks/{task}",
    { task: item.task ?? "" },
    { enabled: item.task !== null },
  );
  const failedAgent = item.kind === "failed_agent" ? item.agent : null;
  const agent = useApiQuery(
    "GET /agents/{agent}",
    { agent: failedAgent ?? "" },
    { enabled: failedAgent !== null },
  ).data;
  const subject = item.task ?? conversation;
  let link: LinkOptions | undefined;
  if (failedAgent) link = agentLink(failedAgent);
  else if (subject) link = conversationLink(subject);

  const renderBody = () => {
    if (item.kind in CONTROLS_BY_KIND || (!failedAgent && !subject)) {
      return (
        <Column>
          <p className="text-base wrap-anywhere">{item.summary}</p>
          {CONTROLS_BY_KIND[item.kind]}
        </Column>
      );
    }
    if (failedAgent) {
      return (
        <>
          <div className="p-4 pb-0">
            <ErrorMessage>{item.summary}</ErrorMessage>
          </div>
          <ActivityLog source={{ agent: failedAgent }} working={false} />
        </>
      );
    }
    // The result or reason to review is at the top of the thread, so only mentions focus a message.
    const focus = item.kind === "mention" ? message : undefined;
    if (item.task) {
      return (
        <QueryResult query={task}>
          {(loadedTask) => {
            const thread = (
              <TaskThread
                task={loadedTask}
                focus={focus}
                initialPosition={message && item.kind !== "review" ? "end" : "top"}
              />
            );
            const changes = item.kind === "review" && changesTab(loadedTask);
            return changes ? (
              <Tabs
                label={loadedTask.key}
                tabs={[{ id: "thread", label: t("Thread"), content: thread }, changes]}
              />
            ) : (
              thread
            );
          }}
        </QueryResult>
      );
    }
    return (
      conversation && (
        <ConversationView id={conversation} focus={focus} initialPosition="end" narrow />
      )
    );
  };

  return (
    <section aria-label={title} className="flex min-w-0 flex-1 flex-col">
      <div className="flex h-12 shrink-0 items-center gap-2 border-b pe-3 md:ps-5">
        <Link
          to="/inbox"
          aria-label={t("Inbox")}
          className="flex h-full items-center ps-3 text-muted md:hidden"
        >
          <ChevronLeft className="size-5!" />
        </Link>
        <h2 className="shrink-0 font-semibold">{title}</h2>
        <div className="flex min-w-0 flex-1">
          {link && (
            <Link
              {...link}
              className="flex h-7 items-center gap-1 truncate rounded-md px-1.5 text-muted hover:bg-active hover:text-ink"
            >
              {failedAgent ?? item.task ?? t("Open conversation")}
              <ArrowUpRight className="size-3.5!" />
            </Link>
          )}
        </div>
        {agent ? <AgentActions agent={agent} /> : task.data && <TaskActions task={task.data} />}
      </div>
      {resolved && (
        <ActionBar>
          <p role="status" className="flex h-7 flex-1 items-center gap-2">
            <CircleCheck className="text-good" />
            {t("This item is resolved.")}
          </p>
          {onNext && <Button onClick={onNext}>{t("Next")}</Button>}
        </ActionBar>
      )}
      {item.actions.length > 0 && !resolved && (
        <ActionBar>
          {subject && STALLED_KINDS.includes(item.kind) && (
            <p className="w-full wrap-anywhere">{item.summary}</p>
          )}
          <InboxActions item={item} />
        </ActionBar>
      )}
      {chain && !resolved && (
        <ActionBar>
          <p className="min-w-48 flex-1">{item.summary}</p>
          <Button onClick={() => mutateAndRefresh("POST /chains/{chain}/end", { chain })}>
            {t("Stop the exchange")}
          </Button>
          <Button
            variant="primary"
            onClick={() => mutateAndRefresh("POST /chains/{chain}/continue", { chain })}
          >
            {t("Let them continue")}
          </Button>
        </ActionBar>
      )}
      {renderBody()}
    </section>
  );
}
