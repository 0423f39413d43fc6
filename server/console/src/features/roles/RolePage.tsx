// A role's page: its settings, skills and MCP servers.
import { useNavigate, useParams } from "@tanstack/react-router";
import { Pencil, Plus, Trash2, Undo2 } from "lucide-react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import { callApi } from "@/api/client";
import type { AgentRole } from "@/api/types";
import { AgentDialog } from "@/features/agents/AgentDialog";
import { PERMISSION_LABELS } from "@/features/agents/labels";
import { effortLabel } from "@/features/agents/modelFields";
import { McpServers } from "@/features/agents/McpServers";
import { SkillsSection } from "@/features/skills/SkillsTab";
import { t } from "@/i18n";
import { Markdown } from "@/markdown/Markdown";
import { ActorLabel } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { openConfirmDialog, openDialog } from "@/ui/dialog";
import { Column, PageHeader, Property, Section } from "@/ui/layout";
import { Menu } from "@/ui/Menu";
import { QueryResult } from "@/ui/states";
import { RoleDialog } from "./RoleDialog";

function RoleMenu({ role }: { role: AgentRole }) {
  const navigate = useNavigate();
  const { name, built_in, actions } = role;
  const label = built_in ? t("Reset") : t("Delete");
  const confirmRemove = () =>
    openConfirmDialog({
      title: built_in
        ? t("Reset {name} to its defaults?", { name })
        : t("Delete {name}?", { name }),
      description: t(
        built_in
          ? "Your elastic teams follow this role. Other agents created from it are not changed."
          : "Agents created from this role are not changed.",
      ),
      submitLabel: label,
      onSubmit: async () => {
        await mutateAndRefresh("DELETE /roles/{role}", { role: name });
        if (!built_in) await navigate({ to: "/fleet", search: { tab: "roles" } as never });
      },
    });
  return (
    <Menu
      actions={[
        actions.includes("edit") && {
          label: t("Edit"),
          icon: Pencil,
          run: () => openDialog(<RoleDialog role={role} />),
        },
        actions.includes("delete") && {
          label,
          icon: built_in ? Undo2 : Trash2,
          danger: true,
          run: confirmRemove,
        },
      ]}
    />
  );
}

export function RolePage() {
  const { role: roleName } = useParams({ from: "/shell/roles/$role" });
  return (
    <QueryResult query={useApiQuery("GET /roles/{role}", { role: roleName })}>
      {(role) => (
        <>
          <PageHeader
            parent={{ label: t("Fleet"), to: "/fleet" }}
            title={role.name}
            detail={<span className="truncate max-md:hidden">{role.description}</span>}
          >
            <Button
              icon={Plus}
              variant="primary"
              onClick={() => openDialog(<AgentDialog role={role.name} />)}
            >
              {t("New agent")}
            </Button>
            <RoleMenu role={role} />
          </PageHeader>
          <Column>
            <dl className="card grid gap-x-6 px-4 py-2 md:grid-cols-2">
              <Property label={t("Runtime")}>{role.runtime ?? t("Any")}</Property>
              <Property label={t("Model")}>{role.model ?? t("CLI default")}</Property>
              <Property label={t("Effort")}>
                {role.effort ? effortLabel(role.effort) : t("CLI default")}
              </Property>
              <Property label={t("Permission")}>{PERMISSION_LABELS[role.permission]}</Property>
              <Property label={t("Author")}>
                {role.author ? <ActorLabel name={role.author} /> : t("Built in")}
              </Property>
            </dl>
            {role.instructions && (
              <Section title={t("Instructions")}>
                <Markdown text={role.instructions} />
              </Section>
            )}
            <SkillsSection
              skills={role.skills}
              onSave={
                role.actions.includes("edit") &&
                ((skills) => mutateAndRefresh("PATCH /roles/{role}", { role: roleName, skills }))
              }
            />
            <McpServers
              servers={role.mcp_servers}
              description={t(
                "Everyone can read these settings. Secret names refer to the secrets of the user who creates the agent.",
              )}
              onEdit={
                role.actions.includes("edit") &&
                (async (edit) => {
                  const { mcp_servers } = await callApi("GET /roles/{role}", { role: roleName });
                  await mutateAndRefresh("PATCH /roles/{role}", {
                    role: roleName,
                    mcp_servers: edit(mcp_servers),
                  });
                })
              }
            />
          </Column>
        </>
      )}
    </QueryResult>
  );
}
