// The Environment tab of an agent: the variables and extra MCP servers that its runs receive.
import { KeyRound, Pencil } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { callApi } from "@/api/client";
import type { Agent } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Column, Section } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { KeyValueField, useKeyValueEntries } from "./KeyValueField";
import { McpServers, type McpServerMap } from "./McpServers";

/** The API replaces all MCP servers at once, so fetch the current ones before editing. */
async function updateMcpServers(
  { name: agent }: Agent,
  edit: (servers: McpServerMap) => McpServerMap,
) {
  const { mcp_servers } = await callApi("GET /agents/{agent}", { agent });
  await mutateAndRefresh("PATCH /agents/{agent}", { agent, mcp_servers: edit(mcp_servers) });
}

function VariablesDialog({ agent }: { agent: Agent }) {
  const env = useKeyValueEntries(Object.keys(agent.env).length > 0 ? agent.env : { "": "" });
  return (
    <FormDialog
      wide
      title={t("Variables")}
      description={t("To use a token or a key, first store it in Settings › Secrets.")}
      submitLabel={t("Save")}
      onSubmit={() =>
        mutateAndRefresh("PATCH /agents/{agent}", { agent: agent.name, env: env.read() })
      }
    >
      <KeyValueField owner={agent.owner} addLabel={t("Add a variable")} settings={env} />
    </FormDialog>
  );
}

export function EnvironmentTab({ agent }: { agent: Agent }) {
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
        <RowList
          emptyText={t("No variables. The agent gets only those that its worker passes on.")}
        >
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
        </RowList>
      </Section>
      <McpServers
        servers={agent.mcp_servers}
        owner={agent.owner}
        description={t("Tools in addition to Belay's own.")}
        onEdit={(edit) => updateMcpServers(agent, edit)}
      />
    </Column>
  );
}
