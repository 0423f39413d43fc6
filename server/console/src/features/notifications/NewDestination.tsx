// Adding a place to send notifications to.
import { useState } from "react";
import { change } from "@/api/cache";
import type { AttentionKind, DestinationKind } from "@/api/types";
import { KINDS } from "@/features/inbox/kinds";
import { t } from "@/i18n";
import { randomKey } from "@/lib/browser";
import { splitList } from "@/lib/text";
import { FormDialog, reveal } from "@/ui/dialog";
import { Checkbox, NameField, Select, TextField, type Values } from "@/ui/form";
import { useActorChoices } from "@/ui/people";

interface Service {
  label: string;
  example: string;
  /** What its secret is called, if it has one. */
  secret?: string;
}

export const SERVICES: Record<DestinationKind, Service> = {
  slack: { label: "Slack", example: "https://hooks.slack.com/services/…" },
  feishu: {
    label: t("Feishu or Lark"),
    example: "https://open.feishu.cn/open-apis/bot/v2/hook/…",
    secret: t("Signature secret (optional)"),
  },
  ntfy: { label: "ntfy", example: "https://ntfy.sh/a-hard-to-guess-topic", secret: t("Access token (optional)") },
  email: { label: t("E-mail"), example: "smtp://user@mail.example.com:587", secret: t("SMTP password") },
  webhook: { label: t("Webhook"), example: "https://example.com/belay", secret: t("Signing secret (optional)") },
};

export function NewDestination() {
  const [kind, setKind] = useState<DestinationKind>("slack");
  const [everything, setEverything] = useState(true);
  const people = useActorChoices((it) => it.kind === "person");
  const { example, secret } = SERVICES[kind];

  const submit = async ({ text, optional, exact, checked }: Values) => {
    const kinds = (Object.keys(KINDS) as AttentionKind[]).filter((it) => checked(`only ${it}`));
    if (!everything && kinds.length === 0) throw new Error(t("Choose at least one kind of item."));
    const madeUp = kind === "webhook" && !optional("secret") ? `whsec_${randomKey()}${randomKey()}` : undefined;
    await change("POST /destinations", {
      name: text("name"),
      kind,
      url: text("url"),
      secret: madeUp ?? (kind === "email" ? exact("secret") || undefined : optional("secret")),
      from: optional("from"),
      to: splitList(text("to")),
      person: optional("person"),
      kinds,
    });
    if (madeUp) reveal(t("The webhook's signing secret"), madeUp);
  };

  return (
    <FormDialog wide title={t("New destination")} action={t("Add destination")} onSubmit={submit}>
      <div className="grid gap-4 md:grid-cols-2">
        <NameField placeholder="on-call" />
        <Select
          label={t("Service")}
          options={Object.fromEntries(Object.entries(SERVICES).map(([value, { label }]) => [value, label]))}
          value={kind}
          onChange={({ target }) => setKind(target.value as DestinationKind)}
        />
      </div>
      <TextField
        name="url"
        label="URL"
        hint={t("It is stored encrypted, and only its host is shown again.")}
        required
        spellCheck={false}
        placeholder={example}
      />
      {secret && (
        <TextField
          key={kind}
          name="secret"
          label={secret}
          hint={kind === "webhook" ? t("Leave it empty, and one is made for you.") : undefined}
          type="password"
          autoComplete="new-password"
        />
      )}
      {kind === "email" && (
        <div className="grid gap-4 md:grid-cols-2">
          <TextField name="from" label={t("Sender")} required placeholder="belay@example.com" />
          <TextField name="to" label={t("Recipients")} hint={t("Separated by commas.")} required />
        </div>
      )}
      <Select
        name="person"
        label={t("Sends")}
        defaultValue=""
        options={{
          "": t("What needs anyone"),
          ...Object.fromEntries(people.map(({ value }) => [value, t("The Inbox of {name}", { name: value })])),
        }}
      />
      <Checkbox label={t("Every kind of item")} checked={everything} onChange={() => setEverything(!everything)} />
      {!everything && (
        <div className="grid grid-cols-2 gap-2 ps-6.5 md:grid-cols-3 [&_span]:font-normal">
          {Object.entries(KINDS).map(([value, { label }]) => (
            <Checkbox key={value} name={`only ${value}`} label={label} />
          ))}
        </div>
      )}
    </FormDialog>
  );
}
