// The reader's own secrets. A value goes in, and never comes back.
import { KeyRound, Pencil } from "lucide-react";
import { change } from "@/api/cache";
import { useSecrets } from "@/api/directory";
import type { Secret } from "@/api/types";
import { t } from "@/i18n";
import { date } from "@/i18n/format";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NameField, TextArea } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { Loaded } from "@/ui/states";

function SecretDialog({ name }: { name?: string }) {
  const taken = useSecrets().data?.map((it) => it.name);
  return (
    <FormDialog
      title={name ? t("Replace {name}", { name }) : t("New secret")}
      action={t("Save")}
      onSubmit={async ({ text, exact }) => {
        // The old value could not be got back.
        if (!name && taken?.includes(text("name"))) throw new Error(t("You already have a secret of that name."));
        await change("PUT /secrets/{secret}", { secret: name ?? text("name"), value: exact("value") });
      }}
    >
      {!name && <NameField placeholder="github" />}
      {/* No password field, which would drop a key's line breaks. */}
      <TextArea
        name="value"
        label={t("Value")}
        hint={t("It is stored encrypted, and never shown again.")}
        required
        autoComplete="off"
        autoCapitalize="none"
        spellCheck={false}
        className="min-h-0! font-mono text-xs/5 [-webkit-text-security:disc]"
      />
    </FormDialog>
  );
}

const describe = ({ agents, last_used_at }: Secret) =>
  [
    agents.length > 0 ? t("Given to {names}", { names: agents.join(", ") }) : t("No agent has it"),
    ...(last_used_at ? [t("last used {date}", { date: date(last_used_at) })] : []),
  ].join(" · ");

export function SecretsTab() {
  return (
    <Column>
      <Section
        title={t("Your secrets")}
        description={t("Give one to an agent of yours on its Environment tab.")}
        action={<AddButton label={t("New secret")} dialog={<SecretDialog />} />}
      >
        <Loaded query={useSecrets()}>
          {(secrets) => (
            <Rows none={t("You have no secrets.")}>
              {secrets.map((secret) => (
                <li key={secret.name}>
                  <KeyRound className="text-muted" />
                  <Titled title={secret.name} detail={describe(secret)} />
                  <IconButton
                    label={t("Replace {name}", { name: secret.name })}
                    icon={Pencil}
                    className="-me-2"
                    onClick={() => openDialog(<SecretDialog name={secret.name} />)}
                  />
                  <RemoveButton
                    name={secret.name}
                    effect={t("Its value cannot be recovered.")}
                    remove={() => change("DELETE /secrets/{secret}", { secret: secret.name })}
                  />
                </li>
              ))}
            </Rows>
          )}
        </Loaded>
      </Section>
    </Column>
  );
}
