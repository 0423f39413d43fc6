// The dialog that creates or edits a trigger.
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import type { Trigger, TriggerKind } from "@/api/types";
import { useTaskTemplate } from "@/features/schedules/taskTemplate";
import { t } from "@/i18n";
import { triggerLink } from "@/lib/links";
import { splitCommaList } from "@/lib/text";
import { FormDialog, openSecretDialog } from "@/ui/dialog";
import { NameField, Select, TextField, type FormValues } from "@/ui/form";

export const SENDER_LABELS: Record<TriggerKind, string> = {
  github: "GitHub",
  secret: t("Any service with the secret"),
};

export const showTriggerSecret = ({ name, secret }: Trigger) =>
  secret && openSecretDialog(t("Secret for {name}", { name }), secret);

export function TriggerDialog({ trigger }: { trigger?: Trigger }) {
  const navigate = useNavigate();
  const [kind, setKind] = useState(trigger?.kind ?? "github");
  const template = useTaskTemplate(
    trigger?.task,
    t("In the title and description, {field} is replaced by that field of the payload.", {
      field: "{{issue.title}}",
    }),
  );
  const submit = async (values: FormValues) => {
    const fields = { task: template.read(values), events: splitCommaList(values.text("events")) };
    if (trigger) {
      return mutateAndRefresh("PATCH /triggers/{trigger}", { trigger: trigger.name, ...fields });
    }
    const created = await mutateAndRefresh("POST /triggers", {
      name: values.text("name"),
      kind,
      ...fields,
    });
    showTriggerSecret(created);
    return navigate(triggerLink(created.name));
  };
  return (
    <FormDialog
      wide
      title={trigger ? t("Edit {name}", { name: trigger.name }) : t("New trigger")}
      description={t(
        "Each delivery creates one task. The agent receives the payload marked as untrusted text.",
      )}
      submitLabel={trigger ? t("Save") : t("Create trigger")}
      onSubmit={submit}
    >
      {!trigger && (
        <div className="grid gap-4 md:grid-cols-2">
          <NameField placeholder="new-issues" />
          <Select
            label={t("[webhook]Sender")}
            options={SENDER_LABELS}
            value={kind}
            onChange={({ target }) => setKind(target.value as TriggerKind)}
          />
        </div>
      )}
      {kind === "github" && (
        <TextField
          name="events"
          label={t("Events")}
          hint={t("Comma-separated. Leave empty for all events.")}
          placeholder="issues.opened, push"
          defaultValue={trigger?.events.join(", ")}
        />
      )}
      {template.fields}
    </FormDialog>
  );
}
