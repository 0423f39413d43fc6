// What an agent's runs are given: variables, and MCP servers beside Belay's own.
import { KeyRound, Pencil } from "lucide-react";
import { change } from "@/api/cache";
import { call } from "@/api/client";
import type { Agent } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Column, Section } from "@/ui/layout";
import { Rows } from "@/ui/rows";
import { McpServers, type Servers } from "./McpServers";
import { SettingsField, useSettings } from "./SettingsField";

/** The server replaces them all at once, so the others are read afresh first. */
async function changeServers({ name: agent }: Agent, edit: (servers: Servers) => Servers) {
  const { mcp_servers } = await call("GET /agents/{agent}", { agent });
  await change("PATCH /agents/{agent}", { agent, mcp_servers: edit(mcp_servers) });
}

function VariablesDialog({ agent }: { agent: Agent }) {
  const env = useSettings(Object.keys(agent.env).length > 0 ? agent.env : { "": "" });
  return (
    <FormDialog
      wide
      title={t("Variables")}
      description={t("For a token or a key, first store it in Settings › Secrets.")}
      action={t("Save")}
      onSubmit={() => change("PATCH /agents/{agent}", { agent: agent.name, env: env.read() })}
    >
      <SettingsField owner={agent.owner} add={t("Add a variable")} settings={env} />
    </FormDialog>
  );
}

export function Environment({ agent }: { agent: Agent }) {
  return (
    <Column>
      <Section
        title={t("Variables")}
        description={t("Changes apply from the next run.")}
        action={
          <Button icon={Pencil} onClick={() => openDialog(<VariablesDialog agent={agent} />)}>
            {t("Edit variables")}
          </Button>
        }
      >
        <Rows none={t("It has only what its worker passes on.")}>
          {Object.entries(agent.env).map(([name, value]) => (
            <li key={name} className="font-mono text-xs/5">
              <span className="w-2/5 shrink-0 font-medium wrap-anywhere">{name}</span>
              {typeof value === "string" ? (
                <span className="truncate text-soft">{value}</span>
              ) : (
                <span className="flex min-w-0 items-center gap-1.5 font-sans text-sm text-soft">
                  <KeyRound className="size-3.5! text-muted" />
                  <span className="truncate">{t("Secret {name}", { name: value.secret })}</span>
                </span>
              )}
            </li>
          ))}
        </Rows>
      </Section>
      <McpServers
        servers={agent.mcp_servers}
        owner={agent.owner}
        description={t("More tools, beside Belay's own.")}
        edit={(edit) => changeServers(agent, edit)}
      />
    </Column>
  );
}
