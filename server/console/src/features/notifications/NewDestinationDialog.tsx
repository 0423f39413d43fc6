// The dialog that adds a notification destination.
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import type { AttentionKind, DestinationKind } from "@/api/types";
import { INBOX_KIND_STYLES } from "@/features/inbox/labels";
import { t } from "@/i18n";
import { randomHex } from "@/lib/browser";
import { splitCommaList } from "@/lib/text";
import { useActorChoices } from "@/ui/actors";
import { FormDialog, openSecretDialog } from "@/ui/dialog";
import { Checkbox, NameField, Select, TextField, type FormValues } from "@/ui/form";

interface Service {
  label: string;
  example: string;
  /** The label of the secret field, if the service uses a secret. */
  secret?: string;
}

export const SERVICES: Record<DestinationKind, Service> = {
  slack: { label: "Slack", example: "https://hooks.slack.com/services/…" },
  feishu: {
    label: t("Feishu or Lark"),
    example: "https://open.feishu.cn/open-apis/bot/v2/hook/…",
    secret: t("Signature secret (optional)"),
  },
  ntfy: {
    label: "ntfy",
    example: "https://ntfy.sh/a-hard-to-guess-topic",
    secret: t("Access token (optional)"),
  },
  email: {
    label: t("Email"),
    example: "smtp://user@mail.example.com:587",
    secret: t("SMTP password"),
  },
  webhook: {
    label: t("Webhook"),
    example: "https://example.com/belay",
    secret: t("Signing secret (optional)"),
  },
};

export function NewDestinationDialog() {
  const [kind, setKind] = useState<DestinationKind>("slack");
  const [allKinds, setAllKinds] = useState(true);
  const people = useActorChoices((actor) => actor.kind === "person");
  const { example, secret } = SERVICES[kind];

  const submit = async ({ text, optional, raw, checked }: FormValues) => {
    const kinds = (Object.keys(INBOX_KIND_STYLES) as AttentionKind[]).filter((itemKind) =>
      checked(`only ${itemKind}`),
    );
    if (!allKinds && kinds.length === 0) throw new Error(t("Choose at least one kind of item."));
    const generatedSecret =
      kind === "webhook" && !optional("secret") ? `whsec_${randomHex()}${randomHex()}` : undefined;
    await mutateAndRefresh("POST /destinations", {
      name: text("name"),
      kind,
      url: text("url"),
      secret:
        generatedSecret ?? (kind === "email" ? raw("secret") || undefined : optional("secret")),
      from: optional("from"),
      to: splitCommaList(text("to")),
      person: optional("person"),
      kinds,
    });
    if (generatedSecret) openSecretDialog(t("Webhook signing secret"), generatedSecret);
  };

  return (
    <FormDialog
      wide
      title={t("New destination")}
      submitLabel={t("Add destination")}
      onSubmit={submit}
    >
      <div className="grid gap-4 md:grid-cols-2">
        <NameField placeholder="on-call" />
        <Select
          label={t("Service")}
          options={Object.fromEntries(
            Object.entries(SERVICES).map(([value, { label }]) => [value, label]),
          )}
          value={kind}
          onChange={({ target }) => setKind(target.value as DestinationKind)}
        />
      </div>
      <TextField
        name="url"
        label="URL"
        hint={t("The URL is stored encrypted. Only its host is shown again.")}
        required
        spellCheck={false}
        placeholder={example}
      />
      {secret && (
        <TextField
          key={kind}
          name="secret"
          label={secret}
          hint={kind === "webhook" ? t("Leave empty to generate one.") : undefined}
          type="password"
          autoComplete="new-password"
        />
      )}
      {kind === "email" && (
        <div className="grid gap-4 md:grid-cols-2">
          <TextField name="from" label={t("Sender")} required placeholder="belay@example.com" />
          <TextField name="to" label={t("Recipients")} hint={t("Comma-separated.")} required />
        </div>
      )}
      <Select
        name="person"
        label={t("Items to send")}
        defaultValue=""
        options={{
          "": t("Everyone's Inbox items"),
          ...Object.fromEntries(
            people.map(({ value }) => [value, t("{name}'s Inbox", { name: value })]),
          ),
        }}
      />
      <Checkbox
        label={t("All kinds of items")}
        checked={allKinds}
        onChange={() => setAllKinds(!allKinds)}
      />
      {!allKinds && (
        <div className="grid grid-cols-2 gap-2 ps-6.5 md:grid-cols-3 [&_span]:font-normal">
          {Object.entries(INBOX_KIND_STYLES).map(([value, { label }]) => (
            <Checkbox key={value} name={`only ${value}`} label={label} />
          ))}
        </div>
      )}
    </FormDialog>
  );
}
