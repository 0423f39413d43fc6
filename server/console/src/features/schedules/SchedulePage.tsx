// A schedule's page: its timing, action and history.
import { useNavigate, useParams } from "@tanstack/react-router";
import { Play } from "lucide-react";
import { mutateAndRefresh, useApiQuery, usePagedList } from "@/api/cache";
import type { Schedule } from "@/api/types";
import { t } from "@/i18n";
import { formatZonedDateTime } from "@/i18n/format";
import { Markdown } from "@/markdown/Markdown";
import { ActorLabel } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { Column, PageHeader, Property, Section } from "@/ui/layout";
import { QueryResult } from "@/ui/states";
import { AutomationMenu, AutomationStatus } from "./automationControls";
import { ExecutionHistory } from "./ExecutionHistory";
import { MISSED_LABELS, OVERLAP_LABELS, ScheduleDialog } from "./ScheduleDialog";
import { TaskTemplateCard } from "./taskTemplate";
import { describeTiming } from "./timing";

function ScheduleAction({ schedule: { task, plan, message } }: { schedule: Schedule }) {
  if (message) {
    return (
      <Section title={t("Send a message")}>
        <div className="card flex flex-col gap-2 p-4">
          <p className="flex items-center gap-2 font-medium">
            <ActorLabel name={message.agent} />
            <span className="truncate font-normal text-muted">{message.conversation}</span>
          </p>
          <Markdown text={message.body} />
        </div>
      </Section>
    );
  }
  return (
    <Section title={task ? t("Create a task") : t("Create a plan")}>
      {task && <TaskTemplateCard task={task} />}
      {plan?.tasks.map((planTask, index) => (
        <TaskTemplateCard
          key={index}
          task={{ ...planTask, assignee: planTask.assignee ?? plan.assignee }}
        />
      ))}
    </Section>
  );
}

export function SchedulePage() {
  const { schedule: scheduleName } = useParams({ from: "/shell/schedules/$schedule" });
  const navigate = useNavigate();
  const executions = usePagedList("GET /schedules/{schedule}/firings", { schedule: scheduleName });
  const remove = () =>
    mutateAndRefresh("DELETE /schedules/{schedule}", { schedule: scheduleName }).then(() =>
      navigate({ to: "/schedules" }),
    );
  return (
    <QueryResult query={useApiQuery("GET /schedules/{schedule}", { schedule: scheduleName })}>
      {(schedule) => (
        <>
          <PageHeader
            parent={{ label: t("Schedules"), to: "/schedules" }}
            title={schedule.name}
            detail={<AutomationStatus automation={schedule} />}
          >
            {schedule.actions.includes("run") && (
              <Button
                icon={Play}
                onClick={() =>
                  mutateAndRefresh("POST /schedules/{schedule}/run", { schedule: scheduleName })
                }
              >
                {t("Run now")}
              </Button>
            )}
            <AutomationMenu
              automation={schedule}
              editDialog={<ScheduleDialog schedule={schedule} />}
              onSetPaused={(paused) =>
                mutateAndRefresh("PATCH /schedules/{schedule}", { schedule: scheduleName, paused })
              }
              onRemove={remove}
            />
          </PageHeader>
          <Column>
            <Section title={describeTiming(schedule)}>
              <div className="card grid gap-x-6 px-4 py-2 md:grid-cols-2">
                <dl>
                  <Property label={t("Upcoming times")}>
                    <ol className="py-1.5 tabular-nums *:not-first:text-muted">
                      {schedule.upcoming.map((at) => (
                        <li key={at}>{formatZonedDateTime(at)}</li>
                      ))}
                      {schedule.upcoming.length === 0 && (
                        <li>{schedule.paused ? t("Paused") : t("No upcoming times.")}</li>
                      )}
                    </ol>
                  </Property>
                </dl>
                <dl>
                  <Property label={t("Acts as")}>
                    <ActorLabel name={schedule.owner} />
                  </Property>
                  <Property label={t("On overlap")}>{OVERLAP_LABELS[schedule.overlap]}</Property>
                  <Property label={t("If missed")}>{MISSED_LABELS[schedule.missed]}</Property>
                </dl>
              </div>
            </Section>
            <ScheduleAction schedule={schedule} />
            <ExecutionHistory executions={executions} />
          </Column>
        </>
      )}
    </QueryResult>
  );
}
