// Work that starts by itself: at set times, on a webhook, or on an agent's own reminder.
import { Link } from "@tanstack/react-router";
import { AlarmClock, CalendarClock, Plus, Webhook, X } from "lucide-react";
import { change, useAll } from "@/api/cache";
import type { Schedule, Trigger } from "@/api/types";
import { t } from "@/i18n";
import { shortTime } from "@/i18n/format";
import { placeOf, schedulePlace, triggerPlace } from "@/lib/places";
import { useParameters } from "@/lib/useParameters";
import { Button, IconButton } from "@/ui/Button";
import { confirm, openDialog } from "@/ui/dialog";
import { Header, Tabs } from "@/ui/layout";
import { Ago, Chip } from "@/ui/marks";
import { Person } from "@/ui/people";
import { Empty, Loaded } from "@/ui/states";
import { AutomationStatus } from "./parts";
import { ScheduleDialog } from "./ScheduleDialog";
import { timetableText } from "./Timetable";
import { SENDERS, TriggerDialog } from "./TriggerDialog";

const newSchedule = (
  <Button icon={Plus} look="primary" onClick={() => openDialog(<ScheduleDialog />)}>
    {t("New schedule")}
  </Button>
);

const newTrigger = (
  <Button icon={Plus} look="primary" onClick={() => openDialog(<TriggerDialog />)}>
    {t("New trigger")}
  </Button>
);

function Cells({ item, when, what }: { item: Schedule | Trigger; when: string; what?: string }) {
  return (
    <>
      <span className="flex min-w-0 flex-1 gap-x-3 max-md:flex-col md:items-center">
        <span className="shrink-0 truncate font-medium md:w-40">{item.name}</span>
        <span className="shrink-0 truncate text-soft max-md:text-xs md:w-64">{when}</span>
        <span className="truncate text-muted max-lg:hidden">{what}</span>
      </span>
      <span className="md:w-20">
        <AutomationStatus item={item} />
      </span>
    </>
  );
}

const LAST_CELL = "w-36 shrink-0 text-end text-xs text-muted max-md:hidden";

function Schedules() {
  const empty = (
    <Empty icon={CalendarClock} title={t("No schedules yet")} action={newSchedule}>
      {t("Create a task or a plan, or message an agent, at set times. Waiting costs nothing.")}
    </Empty>
  );
  return (
    <Loaded query={useAll("GET /schedules", {})} empty={empty}>
      {(items) => (
        <div className="overflow-y-auto">
          {items.map((item) => (
            <Link key={item.name} {...schedulePlace(item.name)} className="row max-md:h-14!">
              <CalendarClock className="text-muted" />
              <Cells
                item={item}
                when={timetableText(item)}
                what={(item.task ?? item.plan?.tasks[0])?.title ?? item.message?.body}
              />
              <span className={LAST_CELL}>{item.next_at && t("Next {time}", { time: shortTime(item.next_at) })}</span>
            </Link>
          ))}
        </div>
      )}
    </Loaded>
  );
}

function Triggers() {
  const empty = (
    <Empty icon={Webhook} title={t("No triggers yet")} action={newTrigger}>
      {t("Turn a webhook from GitHub or any other service into a task.")}
    </Empty>
  );
  return (
    <Loaded query={useAll("GET /triggers", {})} empty={empty}>
      {(items) => (
        <div className="overflow-y-auto">
          {items.map((item) => (
            <Link key={item.name} {...triggerPlace(item.name)} className="row max-md:h-14!">
              <Webhook className="text-muted" />
              <Cells item={item} when={[SENDERS[item.kind], ...item.events].join(" · ")} what={item.task.title} />
              {item.trusted && <Chip>{t("Trusted")}</Chip>}
              <span className={LAST_CELL}>{item.last && <Ago at={item.last.at} />}</span>
            </Link>
          ))}
        </div>
      )}
    </Loaded>
  );
}

function Reminders() {
  const empty = (
    <Empty icon={AlarmClock} title={t("No reminders are set")}>
      {t("An agent sets one to be woken later, in place of waiting.")}
    </Empty>
  );
  const cancel = (reminder: string) =>
    confirm({
      title: t("Cancel this reminder?"),
      description: t("A task that waits for it goes on at once."),
      action: t("Cancel reminder"),
      onSubmit: () => change("DELETE /reminders/{reminder}", { reminder }),
    });
  return (
    <Loaded query={useAll("GET /reminders", {})} empty={empty}>
      {(items) => (
        <ul className="overflow-y-auto">
          {items.map(({ id, agent, text, at, task, conversation, can_cancel }) => (
            <li key={id} className="row">
              <Person name={agent} className="shrink-0 font-medium max-md:max-w-24 md:w-40" />
              <Link {...placeOf(task ?? conversation)} className="flex-1 truncate hover:underline" title={text}>
                {task && <span className="me-2 text-muted">{task}</span>}
                {text}
              </Link>
              <span className="shrink-0 text-xs text-muted">{shortTime(at)}</span>
              {can_cancel && <IconButton label={t("Cancel reminder")} icon={X} onClick={() => cancel(id)} />}
            </li>
          ))}
        </ul>
      )}
    </Loaded>
  );
}

export function SchedulesPage() {
  const [{ tab }] = useParameters<"tab">();
  return (
    <>
      <Header title={t("Schedules")}>{tab === "triggers" ? newTrigger : newSchedule}</Header>
      <Tabs
        label={t("Schedules")}
        tabs={[
          { id: "schedules", label: t("Schedules"), content: <Schedules /> },
          { id: "triggers", label: t("Triggers"), content: <Triggers /> },
          { id: "reminders", label: t("Reminders"), content: <Reminders /> },
        ]}
      />
    </>
  );
}
