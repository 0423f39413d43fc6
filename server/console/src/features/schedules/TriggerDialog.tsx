// Creating a trigger, and editing one.
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { change } from "@/api/cache";
import type { Trigger, TriggerKind } from "@/api/types";
import { t } from "@/i18n";
import { triggerPlace } from "@/lib/places";
import { splitList } from "@/lib/text";
import { FormDialog, reveal } from "@/ui/dialog";
import { NameField, Select, TextField, type Values } from "@/ui/form";
import { useTemplate } from "./parts";

export const SENDERS: Record<TriggerKind, string> = { github: "GitHub", secret: t("Anything with the secret") };

export const revealSecret = ({ name, secret }: Trigger) =>
  secret && reveal(t("The secret of {name}", { name }), secret);

export function TriggerDialog({ trigger }: { trigger?: Trigger }) {
  const navigate = useNavigate();
  const [kind, setKind] = useState(trigger?.kind ?? "github");
  const template = useTemplate(
    trigger?.task,
    t("Here and in the description, {field} stands for that field of the payload.", { field: "{{issue.title}}" }),
  );
  const submit = async (values: Values) => {
    const fields = { task: template.read(values), events: splitList(values.text("events")) };
    if (trigger) return change("PATCH /triggers/{trigger}", { trigger: trigger.name, ...fields });
    const made = await change("POST /triggers", { name: values.text("name"), kind, ...fields });
    revealSecret(made);
    return navigate(triggerPlace(made.name));
  };
  return (
    <FormDialog
      wide
      title={trigger ? t("Edit {name}", { name: trigger.name }) : t("New trigger")}
      description={t("Each delivery makes one task. The payload reaches the agent marked as outside text.")}
      action={trigger ? t("Save") : t("Create trigger")}
      onSubmit={submit}
    >
      {!trigger && (
        <div className="grid gap-4 md:grid-cols-2">
          <NameField placeholder="new-issues" />
          <Select
            label={t("[webhook]Sender")}
            options={SENDERS}
            value={kind}
            onChange={({ target }) => setKind(target.value as TriggerKind)}
          />
        </div>
      )}
      {kind === "github" && (
        <TextField
          name="events"
          label={t("Events")}
          hint={t("Separated by commas. By default, all.")}
          placeholder="issues.opened, push"
          defaultValue={trigger?.events.join(", ")}
        />
      )}
      {template.fields}
    </FormDialog>
  );
}
