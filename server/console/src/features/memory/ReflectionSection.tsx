// An agent's reflection settings and its most recent reflections.
import { Link } from "@tanstack/react-router";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import type { Reflection as Settings, WorkState } from "@/api/types";
import { t } from "@/i18n";
import { formatCompactNumber, formatShortDateTime } from "@/i18n/format";
import { conversationLink } from "@/lib/links";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, DurationField, TextField } from "@/ui/form";
import { Status, type StatusStyle } from "@/ui/indicators";
import { Section } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { RelativeTime } from "@/ui/time";
import { showToast } from "@/ui/toast";

const REFLECTION_STATE_STYLES: Record<WorkState, StatusStyle> = {
  queued: { label: t("Queued"), tone: "muted" },
  active: { label: t("Running"), tone: "accent" },
  waiting_input: { label: t("Awaiting an answer"), tone: "warn" },
  done: { label: t("Finished"), tone: "good" },
  failed: { label: t("Failed"), tone: "bad" },
  canceled: { label: t("Canceled"), tone: "muted" },
  superseded: { label: t("Canceled"), tone: "muted" },
};

function ReflectionSettingsDialog({
  settings: { agent, enabled, after_seconds, token_budget },
}: {
  settings: Settings;
}) {
  return (
    <FormDialog
      title={t("Reflection")}
      submitLabel={t("Save")}
      onSubmit={({ checked, seconds, text }) =>
        mutateAndRefresh("PATCH /agents/{agent}/reflection", {
          agent,
          enabled: checked("enabled"),
          after_seconds: seconds("after"),
          token_budget: Number(text("budget")),
        })
      }
    >
      <Checkbox
        name="enabled"
        label={t("Reflect automatically")}
        hint={t("Runs only when there are new events, after the agent's other work.")}
        defaultChecked={enabled}
      />
      <DurationField
        name="after"
        label={t("Delay after the first new event")}
        seconds={after_seconds}
      />
      <TextField
        name="budget"
        label={t("Token budget per reflection")}
        type="number"
        min={1}
        required
        defaultValue={token_budget}
      />
    </FormDialog>
  );
}

export function ReflectionSection({ agent }: { agent: string }) {
  const settings = useApiQuery("GET /agents/{agent}/reflection", { agent }).data;
  if (!settings) return null;
  const { enabled, news: newEventCount, next_at, recent, editable } = settings;
  const reflect = async () => {
    const { projects } = await mutateAndRefresh("POST /agents/{agent}/reflect", { agent });
    showToast(
      projects.length > 0
        ? t("The agent will reflect after it finishes its other work.")
        : t("No new events."),
    );
  };
  return (
    <Section
      title={t("Reflection")}
      description={t("The agent reviews what happened to its work and consolidates its notes.")}
    >
      <RowList>
        {[
          <li key="settings" className="flex-wrap">
            <Status tone={enabled ? "good" : "muted"} label={enabled ? t("On") : t("Off")} />
            <span className="min-w-32 flex-1 text-muted">
              {newEventCount > 0
                ? t("{n} new event|{n} new events", { n: newEventCount })
                : t("No new events.")}
              {next_at && ` · ${t("Next {time}", { time: formatShortDateTime(next_at) })}`}
            </span>
            {editable && (
              <span className="flex gap-2">
                {newEventCount > 0 && <Button onClick={reflect}>{t("Reflect now")}</Button>}
                <Button
                  onClick={() => openDialog(<ReflectionSettingsDialog settings={settings} />)}
                >
                  {t("[verb]Change")}
                </Button>
              </span>
            )}
          </li>,
          ...recent.slice(0, 3).map(({ project, state, tokens, conversation, created_at }) => (
            <li key={`${created_at} ${project}`}>
              <Status {...REFLECTION_STATE_STYLES[state]} />
              <Link {...conversationLink(conversation)} className="link me-auto truncate">
                {project}
              </Link>
              <span className="shrink-0 text-xs text-muted">
                {t("{amount} tokens", { amount: formatCompactNumber(tokens) })}
              </span>
              <RelativeTime at={created_at} className="text-xs" />
            </li>
          )),
        ]}
      </RowList>
    </Section>
  );
}
