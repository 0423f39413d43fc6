// The current user's personal API tokens.
import { mutateAndRefresh, useFullList } from "@/api/cache";
import { t } from "@/i18n";
import { formatDate } from "@/i18n/format";
import { FormDialog, openSecretDialog } from "@/ui/dialog";
import { NameField, Select } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";

const DAY_SECONDS = 86_400;

const newTokenDialog = (
  <FormDialog
    title={t("New token")}
    submitLabel={t("Create token")}
    onSubmit={async ({ text }) => {
      const { token } = await mutateAndRefresh("POST /tokens", {
        name: text("name"),
        ttl_seconds: Number(text("days")) * DAY_SECONDS || undefined,
      });
      openSecretDialog(t("Your new token"), token);
    }}
  >
    <NameField placeholder="laptop" />
    <Select
      name="days"
      label={t("Expires")}
      defaultValue="90"
      options={{
        ...Object.fromEntries([7, 30, 90, 365].map((n) => [n, t("In {n} days", { n })])),
        "": t("Never"),
      }}
    />
  </FormDialog>
);

export function TokensTab() {
  return (
    <Column>
      <Section
        title={t("Personal tokens")}
        description={t("A token lets the belay command, a script or an MCP client act as you.")}
        action={<AddButton label={t("New token")} dialog={newTokenDialog} />}
      >
        <QueryResult query={useFullList("GET /tokens", {})}>
          {(tokens) => (
            <RowList emptyText={t("You have no tokens.")}>
              {tokens.map(({ id, name, created_at, expires_at }) => (
                <li key={id}>
                  <RowSummary
                    title={name}
                    detail={`${formatDate(created_at)} · ${expires_at ? t("expires {date}", { date: formatDate(expires_at) }) : t("never expires")}`}
                  />
                  <RemoveButton
                    name={name}
                    consequence={t("Anything that uses it will stop working.")}
                    onRemove={() => mutateAndRefresh("DELETE /tokens/{token}", { token: id })}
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
