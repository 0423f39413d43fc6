import { change, useAll } from "@/api/cache";
import { t } from "@/i18n";
import { date } from "@/i18n/format";
import { FormDialog, reveal } from "@/ui/dialog";
import { NameField, Select } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { Loaded } from "@/ui/states";

const DAY_SECONDS = 86_400;

const newToken = (
  <FormDialog
    title={t("New token")}
    action={t("Create token")}
    onSubmit={async ({ text }) => {
      const { token } = await change("POST /tokens", {
        name: text("name"),
        ttl_seconds: Number(text("days")) * DAY_SECONDS || undefined,
      });
      reveal(t("Your new token"), token);
    }}
  >
    <NameField placeholder="laptop" />
    <Select
      name="days"
      label={t("Expires")}
      defaultValue="90"
      options={{ ...Object.fromEntries([7, 30, 90, 365].map((n) => [n, t("In {n} days", { n })])), "": t("Never") }}
    />
  </FormDialog>
);

export function TokensTab() {
  return (
    <Column>
      <Section
        title={t("Personal tokens")}
        description={t("A token lets the belay command, a script or an MCP client act as you.")}
        action={<AddButton label={t("New token")} dialog={newToken} />}
      >
        <Loaded query={useAll("GET /tokens", {})}>
          {(tokens) => (
            <Rows none={t("You have no tokens.")}>
              {tokens.map(({ id, name, created_at, expires_at }) => (
                <li key={id}>
                  <Titled
                    title={name}
                    detail={`${date(created_at)} · ${expires_at ? t("expires {date}", { date: date(expires_at) }) : t("never expires")}`}
                  />
                  <RemoveButton
                    name={name}
                    effect={t("Whatever uses it stops working.")}
                    remove={() => change("DELETE /tokens/{token}", { token: id })}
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
