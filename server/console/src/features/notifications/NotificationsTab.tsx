// Where Inbox items are sent, when, and what became of each message.
import { Send } from "lucide-react";
import { useState } from "react";
import { change, refresh, useAll, useRead } from "@/api/cache";
import { useIsAdmin } from "@/api/directory";
import type { Destination, Notification, NotificationState } from "@/api/types";
import { lookOf } from "@/features/inbox/kinds";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { DurationField, Form } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { Ago, Countdown, Status, type StatusLook } from "@/ui/marks";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { Loaded } from "@/ui/states";
import { toast } from "@/ui/toast";
import { BrowserSetting } from "./browser";
import { NewDestination, SERVICES } from "./NewDestination";

function DestinationRow({ item: { name: destination, kind, host, person, kinds } }: { item: Destination }) {
  const facts = [
    SERVICES[kind].label,
    host,
    person && t("The Inbox of {name}", { name: person }),
    kinds.map((it) => lookOf({ kind: it }).label).join(", "),
  ];
  const test = () =>
    change("POST /destinations/{destination}/test", { destination }).then(() => refresh("GET /notifications"));
  return (
    <li>
      <Titled title={destination} detail={facts.filter(Boolean).join(" · ")} />
      <Button icon={Send} onClick={test}>
        {t("Send a test")}
      </Button>
      <RemoveButton
        name={destination}
        effect={t("Nothing more is sent there, and its part of the log goes too.")}
        remove={() => change("DELETE /destinations/{destination}", { destination })}
      />
    </li>
  );
}

export function Destinations() {
  return (
    <Section
      title={t("Destinations")}
      description={t("Inbox items also go to these, each with its link.")}
      action={<AddButton label={t("New destination")} dialog={<NewDestination />} />}
    >
      <Loaded query={useAll("GET /destinations", {})}>
        {(destinations) => (
          <Rows none={t("Add Slack, Feishu, ntfy, e-mail or a webhook, to hear of trouble while you are away.")}>
            {destinations.map((item) => (
              <DestinationRow key={item.name} item={item} />
            ))}
          </Rows>
        )}
      </Loaded>
    </Section>
  );
}

const STATES: Record<NotificationState, StatusLook> = {
  pending: { label: t("Pending"), tone: "warn" },
  delivered: { label: t("Delivered"), tone: "good" },
  failed: { label: t("Failed"), tone: "bad" },
  obsolete: { label: t("No longer needed"), tone: "muted" },
};

function LogRow({ entry }: { entry: Notification }) {
  const { destination, state, test, items, summary, attempts, error, next_attempt_at, created_at } = entry;
  const troubled = error !== null && (state === "pending" || state === "failed");
  return (
    <li>
      <div className="min-w-0 flex-1">
        <p className="truncate">{test ? t("A test") : (summary ?? t("A private item"))}</p>
        <p className="text-xs text-muted">
          {destination} · <Ago at={created_at} />
          {items > 1 && ` · ${t("{n} items", { n: items })}`}
          {attempts > 1 && ` · ${t("{n} attempts", { n: attempts })}`}
          {troubled && next_attempt_at && (
            <>
              {` · ${t("Next try in")} `}
              <Countdown to={next_attempt_at} />
            </>
          )}
        </p>
        {troubled && <p className="text-xs wrap-anywhere text-bad">{error}</p>}
      </div>
      <Status {...STATES[state]} />
    </li>
  );
}

/** The longest page that the server gives. */
const MOST_ENTRIES = 1000;

export function DeliveryLog() {
  const [limit, setLimit] = useState(10);
  return (
    <Section title={t("Delivery log")}>
      <Loaded query={useRead("GET /notifications", { limit }, { keep: true })}>
        {({ items, next_cursor }) => (
          <>
            <Rows none={t("Nothing has been sent yet.")}>
              {items.map((entry) => (
                <LogRow key={entry.id} entry={entry} />
              ))}
            </Rows>
            {next_cursor && limit < MOST_ENTRIES && (
              <Button className="self-center" onClick={() => setLimit(limit * 10)}>
                {t("Show more")}
              </Button>
            )}
          </>
        )}
      </Loaded>
    </Section>
  );
}

function Timing() {
  return (
    <Section title={t("Timing")}>
      <Loaded query={useRead("GET /notification-settings", {})}>
        {({ merge_seconds, remind_seconds }) => (
          <Form
            key={`${merge_seconds} ${remind_seconds}`}
            action={t("Save")}
            onSubmit={async ({ seconds }) => {
              await change("PATCH /notification-settings", {
                merge_seconds: seconds("merge"),
                remind_seconds: seconds("remind"),
              });
              toast(t("Saved"));
            }}
          >
            <div className="grid gap-4 md:grid-cols-2">
              <DurationField
                name="merge"
                label={t("Merge bursts within")}
                hint={t("The least time between two messages to one destination.")}
                seconds={merge_seconds}
              />
              <DurationField
                name="remind"
                label={t("Remind after")}
                hint={t("After as long again, it goes to the admins. 0 turns both off.")}
                seconds={remind_seconds}
              />
            </div>
          </Form>
        )}
      </Loaded>
    </Section>
  );
}

export function NotificationsTab() {
  return (
    <Column>
      <BrowserSetting />
      {useIsAdmin() && (
        <>
          <Destinations />
          <DeliveryLog />
          <Timing />
        </>
      )}
    </Column>
  );
}
