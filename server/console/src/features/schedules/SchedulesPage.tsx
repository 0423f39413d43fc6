// Lists work that starts automatically: schedules, webhook triggers and agents' reminders.
import { Link } from "@tanstack/react-router";
import { AlarmClock, CalendarClock, Plus, X } from "lucide-react";
import { mutateAndRefresh, useFullList } from "@/api/cache";
import { newTriggerButton, TriggerList } from "@/features/triggers/TriggerList";
import { t } from "@/i18n";
import { formatShortDateTime } from "@/i18n/format";
import { conversationLink, scheduleLink } from "@/lib/links";
import { useSearchParams } from "@/lib/useSearchParams";
import { ActorLabel } from "@/ui/actors";
import { Button, IconButton } from "@/ui/Button";
import { openConfirmDialog, openDialog } from "@/ui/dialog";
import { PageHeader, Tabs } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";
import { AutomationCells, LAST_CELL_CLASSES } from "./automationControls";
import { ScheduleDialog } from "./ScheduleDialog";
import { describeTiming } from "./timing";

const newScheduleButton = (
  <Button icon={Plus} variant="primary" onClick={() => openDialog(<ScheduleDialog />)}>
    {t("New schedule")}
  </Button>
);

function ScheduleList() {
  const empty = (
    <EmptyState icon={CalendarClock} title={t("No schedules yet")} action={newScheduleButton}>
      {t("Create a task or a plan, or message an agent, at set times. Waiting costs nothing.")}
    </EmptyState>
  );
  return (
    <QueryResult query={useFullList("GET /schedules", {})} empty={empty}>
      {(items) => (
        <div className="overflow-y-auto">
          {items.map((schedule) => (
            <Link key={schedule.name} {...scheduleLink(schedule.name)} className="row max-md:h-14!">
              <CalendarClock className="text-muted" />
              <AutomationCells
                automation={schedule}
                timing={describeTiming(schedule)}
                summary={
                  (schedule.task ?? schedule.plan?.tasks[0])?.title ?? schedule.message?.body
                }
              />
              <span className={LAST_CELL_CLASSES}>
                {schedule.next_at &&
                  t("Next {time}", { time: formatShortDateTime(schedule.next_at) })}
              </span>
            </Link>
          ))}
        </div>
      )}
    </QueryResult>
  );
}

function ReminderList() {
  const empty = (
    <EmptyState icon={AlarmClock} title={t("No reminders are set")}>
      {t("Agents set reminders to be woken later instead of waiting.")}
    </EmptyState>
  );
  const confirmCancel = (reminder: string) =>
    openConfirmDialog({
      title: t("Cancel this reminder?"),
      description: t("A task that is waiting for this reminder continues immediately."),
      submitLabel: t("Cancel reminder"),
      onSubmit: () => mutateAndRefresh("DELETE /reminders/{reminder}", { reminder }),
    });
  return (
    <QueryResult query={useFullList("GET /reminders", {})} empty={empty}>
      {(items) => (
        <ul className="overflow-y-auto">
          {items.map(({ id, agent, text, at, task, conversation, can_cancel }) => (
            <li key={id} className="row">
              <ActorLabel name={agent} className="shrink-0 font-medium max-md:max-w-24 md:w-40" />
              <Link
                {...conversationLink(task ?? conversation)}
                className="flex-1 truncate hover:underline"
                title={text}
              >
                {task && <span className="me-2 text-muted">{task}</span>}
                {text}
              </Link>
              <span className="shrink-0 text-xs text-muted">{formatShortDateTime(at)}</span>
              {can_cancel && (
                <IconButton
                  label={t("Cancel reminder")}
                  icon={X}
                  onClick={() => confirmCancel(id)}
                />
              )}
            </li>
          ))}
        </ul>
      )}
    </QueryResult>
  );
}

export function SchedulesPage() {
  const [{ tab }] = useSearchParams<"tab">();
  return (
    <>
      <PageHeader title={t("Schedules")}>
        {tab === "triggers" ? newTriggerButton : newScheduleButton}
      </PageHeader>
      <Tabs
        label={t("Schedules")}
        tabs={[
          { id: "schedules", label: t("Schedules"), content: <ScheduleList /> },
          { id: "triggers", label: t("Triggers"), content: <TriggerList /> },
          { id: "reminders", label: t("Reminders"), content: <ReminderList /> },
        ]}
      />
    </>
  );
}
