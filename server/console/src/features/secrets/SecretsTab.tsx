// The current user's secrets. Values can be written but never read back.
import { KeyRound, Pencil } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { useSecrets } from "@/api/sharedQueries";
import type { Secret } from "@/api/types";
import { t } from "@/i18n";
import { formatDate } from "@/i18n/format";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NameField, TextArea } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";

function SecretDialog({ name }: { name?: string }) {
  const existingNames = useSecrets().data?.map((secret) => secret.name);
  return (
    <FormDialog
      title={name ? t("Replace {name}", { name }) : t("New secret")}
      submitLabel={t("Save")}
      onSubmit={async ({ text, raw }) => {
        // Refuse to overwrite by accident, because the old value cannot be recovered.
        if (!name && existingNames?.includes(text("name"))) {
          throw new Error(t("You already have a secret with that name."));
        }
        await mutateAndRefresh("PUT /secrets/{secret}", {
          secret: name ?? text("name"),
          value: raw("value"),
        });
      }}
    >
      {!name && <NameField placeholder="github" />}
      {/* A password input would drop the line breaks of a key. */}
      <TextArea
        name="value"
        label={t("Value")}
        hint={t("The value is stored encrypted and is never shown again.")}
        required
        autoComplete="off"
        autoCapitalize="none"
        spellCheck={false}
        className="min-h-0! font-mono text-xs/5 [-webkit-text-security:disc]"
      />
    </FormDialog>
  );
}

const describeUsage = ({ agents, last_used_at }: Secret) =>
  [
    agents.length > 0
      ? t("Used by {names}", { names: agents.join(", ") })
      : t("Not used by any agent"),
    ...(last_used_at ? [t("last used {date}", { date: formatDate(last_used_at) })] : []),
  ].join(" · ");

export function SecretsTab() {
  return (
    <Column>
      <Section
        title={t("Your secrets")}
        description={t("To give a secret to one of your agents, use the agent's Environment tab.")}
        action={<AddButton label={t("New secret")} dialog={<SecretDialog />} />}
      >
        <QueryResult query={useSecrets()}>
          {(secrets) => (
            <RowList emptyText={t("You have no secrets.")}>
              {secrets.map((secret) => (
                <li key={secret.name}>
                  <KeyRound className="text-muted" />
                  <RowSummary title={secret.name} detail={describeUsage(secret)} />
                  <IconButton
                    label={t("Replace {name}", { name: secret.name })}
                    icon={Pencil}
                    className="-me-2"
                    onClick={() => openDialog(<SecretDialog name={secret.name} />)}
                  />
                  <RemoveButton
                    name={secret.name}
                    consequence={t("Its value cannot be recovered.")}
                    onRemove={() =>
                      mutateAndRefresh("DELETE /secrets/{secret}", { secret: secret.name })
                    }
                  />
                </li>
              ))}
            </RowList>
          )}
        </QueryResult>
      </Section>
    </Column>
  );
}
