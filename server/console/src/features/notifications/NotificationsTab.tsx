// Notification settings: destinations, timing, and the delivery log.
import { Newspaper, Send } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh, refreshRoute, useApiQuery, useFullList } from "@/api/cache";
import { useIsAdmin } from "@/api/sharedQueries";
import type { Destination, Notification, NotificationState } from "@/api/types";
import { inboxItemStyle } from "@/features/inbox/labels";
import { t } from "@/i18n";
import { Button, IconButton } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { DurationField, Form } from "@/ui/form";
import { Status, type StatusStyle } from "@/ui/indicators";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";
import { Countdown, RelativeTime } from "@/ui/time";
import { showToast } from "@/ui/toast";
import { BrowserNotificationSection } from "./browserNotifications";
import { DailyReportDialog } from "./DailyReportDialog";
import { NewDestinationDialog, SERVICES } from "./NewDestinationDialog";

function DestinationRow({ destination }: { destination: Destination }) {
  const { name, kind, host, person, kinds, daily_report: report } = destination;
  const details = [
    SERVICES[kind].label,
    host,
    person && t("{name}'s Inbox", { name: person }),
    kinds.map((itemKind) => inboxItemStyle({ kind: itemKind }).label).join(", "),
    report && t("Daily report at {time}", { time: `${report.at} (${report.timezone})` }),
  ];
  const sendTest = () =>
    mutateAndRefresh("POST /destinations/{destination}/test", { destination: name }).then(() =>
      refreshRoute("GET /notifications"),
    );
  return (
    <li>
      <RowSummary title={name} detail={details.filter(Boolean).join(" · ")} />
      <IconButton
        label={t("Daily report")}
        icon={Newspaper}
        onClick={() => openDialog(<DailyReportDialog destination={destination} />)}
      />
      <Button icon={Send} onClick={sendTest}>
        {t("Send a test")}
      </Button>
      <RemoveButton
        name={name}
        consequence={t("No more notifications are sent to it, and its delivery log is deleted.")}
        onRemove={() =>
          mutateAndRefresh("DELETE /destinations/{destination}", { destination: name })
        }
      />
    </li>
  );
}

export function DestinationsSection() {
  return (
    <Section
      title={t("Destinations")}
      description={t("Inbox items are also sent to these destinations, with a link to each item.")}
      action={<AddButton label={t("New destination")} dialog={<NewDestinationDialog />} />}
    >
      <QueryResult query={useFullList("GET /destinations", {})}>
        {(destinations) => (
          <RowList
            emptyText={t(
              "Add Slack, Feishu, ntfy, email or a webhook to be notified while you are away.",
            )}
          >
            {destinations.map((destination) => (
              <DestinationRow key={destination.name} destination={destination} />
            ))}
          </RowList>
        )}
      </QueryResult>
    </Section>
  );
}

const NOTIFICATION_STATE_STYLES: Record<NotificationState, StatusStyle> = {
  pending: { label: t("Pending"), tone: "warn" },
  delivered: { label: t("Delivered"), tone: "good" },
  failed: { label: t("Failed"), tone: "bad" },
  obsolete: { label: t("No longer needed"), tone: "muted" },
};

function logTitle({ test, report_since, summary }: Notification) {
  if (test) return t("Test notification");
  if (report_since) return t("Daily report");
  return summary ?? t("Private item");
}

function LogRow({ entry }: { entry: Notification }) {
  const { destination: name, state, items, attempts, error, next_attempt_at, created_at } = entry;
  const showError = error !== null && (state === "pending" || state === "failed");
  return (
    <li>
      <div className="min-w-0 flex-1">
        <p className="truncate">{logTitle(entry)}</p>
        <p className="text-xs text-muted">
          {name} · <RelativeTime at={created_at} />
          {items > 1 && ` · ${t("{n} items", { n: items })}`}
          {attempts > 1 && ` · ${t("{n} attempts", { n: attempts })}`}
          {showError && next_attempt_at && (
            <>
              {` · ${t("Next retry in")} `}
              <Countdown to={next_attempt_at} />
            </>
          )}
        </p>
        {showError && <p className="text-xs wrap-anywhere text-bad">{error}</p>}
      </div>
      <Status {...NOTIFICATION_STATE_STYLES[state]} />
    </li>
  );
}

/** The server's maximum page size. */
const MAX_LOG_ENTRIES = 1000;

export function DeliveryLog() {
  const [limit, setLimit] = useState(10);
  return (
    <Section title={t("Delivery log")}>
      <QueryResult query={useApiQuery("GET /notifications", { limit }, { keepPrevious: true })}>
        {({ items, next_cursor }) => (
          <>
            <RowList emptyText={t("Nothing has been sent yet.")}>
              {items.map((entry) => (
                <LogRow key={entry.id} entry={entry} />
              ))}
            </RowList>
            {next_cursor && limit < MAX_LOG_ENTRIES && (
              <Button className="self-center" onClick={() => setLimit(limit * 10)}>
                {t("Show more")}
              </Button>
            )}
          </>
        )}
      </QueryResult>
    </Section>
  );
}

function TimingSection() {
  return (
    <Section title={t("Timing")}>
      <QueryResult query={useApiQuery("GET /notification-settings", {})}>
        {({ merge_seconds, remind_seconds }) => (
          <Form
            key={`${merge_seconds} ${remind_seconds}`}
            submitLabel={t("Save")}
            onSubmit={async ({ seconds }) => {
              await mutateAndRefresh("PATCH /notification-settings", {
                merge_seconds: seconds("merge"),
                remind_seconds: seconds("remind"),
              });
              showToast(t("Saved"));
            }}
          >
            <div className="grid gap-4 md:grid-cols-2">
              <DurationField
                name="merge"
                label={t("Merge bursts within")}
                hint={t("The minimum time between two messages to one destination.")}
                seconds={merge_seconds}
              />
              <DurationField
                name="remind"
                label={t("Remind after")}
                hint={t("After the same time again, admins are notified. 0 turns off both.")}
                seconds={remind_seconds}
              />
            </div>
          </Form>
        )}
      </QueryResult>
    </Section>
  );
}

export function NotificationsTab() {
  return (
    <Column>
      <BrowserNotificationSection />
      {useIsAdmin() && (
        <>
          <DestinationsSection />
          <DeliveryLog />
          <TimingSection />
        </>
      )}
    </Column>
  );
}
