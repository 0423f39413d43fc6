// Whether and when an agent reflects, and its latest reflections.
import { Link } from "@tanstack/react-router";
import { change, useRead } from "@/api/cache";
import type { Reflection as Settings, WorkState } from "@/api/types";
import { t } from "@/i18n";
import { compact, shortTime } from "@/i18n/format";
import { placeOf } from "@/lib/places";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, DurationField, TextField } from "@/ui/form";
import { Section } from "@/ui/layout";
import { Ago, Status, type StatusLook } from "@/ui/marks";
import { Rows } from "@/ui/rows";
import { toast } from "@/ui/toast";

const STATES: Record<WorkState, StatusLook> = {
  queued: { label: t("Queued"), tone: "muted" },
  active: { label: t("Running"), tone: "accent" },
  waiting_input: { label: t("Awaiting an answer"), tone: "warn" },
  done: { label: t("Finished"), tone: "good" },
  failed: { label: t("Failed"), tone: "bad" },
  canceled: { label: t("Canceled"), tone: "muted" },
  superseded: { label: t("Canceled"), tone: "muted" },
};

function SettingsDialog({ item: { agent, enabled, after_seconds, token_budget } }: { item: Settings }) {
  return (
    <FormDialog
      title={t("Reflection")}
      action={t("Save")}
      onSubmit={({ checked, seconds, text }) =>
        change("PATCH /agents/{agent}/reflection", {
          agent,
          enabled: checked("enabled"),
          after_seconds: seconds("after"),
          token_budget: Number(text("budget")),
        })
      }
    >
      <Checkbox
        name="enabled"
        label={t("Reflect by itself")}
        hint={t("Only when something is new, and after its other work.")}
        defaultChecked={enabled}
      />
      <DurationField name="after" label={t("After the first new thing")} seconds={after_seconds} />
      <TextField
        name="budget"
        label={t("Tokens for one reflection")}
        type="number"
        min={1}
        required
        defaultValue={token_budget}
      />
    </FormDialog>
  );
}

export function Reflection({ agent }: { agent: string }) {
  const item = useRead("GET /agents/{agent}/reflection", { agent }).data;
  if (!item) return null;
  const { enabled, news, next_at, recent, editable } = item;
  const reflect = async () => {
    const { projects } = await change("POST /agents/{agent}/reflect", { agent });
    toast(projects.length > 0 ? t("It will reflect once its other work is done.") : t("Nothing is new."));
  };
  return (
    <Section
      title={t("Reflection")}
      description={t("It reads what has happened to its work, and consolidates its notes.")}
    >
      <Rows>
        {[
          <li key="settings" className="flex-wrap">
            <Status tone={enabled ? "good" : "muted"} label={enabled ? t("On") : t("Off")} />
            <span className="min-w-32 flex-1 text-muted">
              {news > 0 ? t("{n} new thing|{n} new things", { n: news }) : t("Nothing is new.")}
              {next_at && ` · ${t("Next {time}", { time: shortTime(next_at) })}`}
            </span>
            {editable && (
              <span className="flex gap-2">
                {news > 0 && <Button onClick={reflect}>{t("Reflect now")}</Button>}
                <Button onClick={() => openDialog(<SettingsDialog item={item} />)}>{t("[verb]Change")}</Button>
              </span>
            )}
          </li>,
          ...recent.slice(0, 3).map(({ project, state, tokens, conversation, created_at }) => (
            <li key={`${created_at} ${project}`}>
              <Status {...STATES[state]} />
              <Link {...placeOf(conversation)} className="link me-auto truncate">
                {project}
              </Link>
              <span className="shrink-0 text-xs text-muted">{t("{amount} tokens", { amount: compact(tokens) })}</span>
              <Ago at={created_at} className="text-xs" />
            </li>
          )),
        ]}
      </Rows>
    </Section>
  );
}
