// The list of teams. Each is one row, which expands to its agents.
import { ChevronDown, ChevronRight, Pencil } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { useAgents, useTeams } from "@/api/sharedQueries";
import type { Team } from "@/api/types";
import { AgentTable } from "@/features/agents/AgentTable";
import { t } from "@/i18n";
import { Button, IconButton } from "@/ui/Button";
import { openConfirmDialog, openDialog } from "@/ui/dialog";
import { InlineCodeText } from "@/ui/InlineCodeText";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";
import { agentsOf, describeWork } from "./summary";
import { TeamDialog } from "./TeamDialog";

function ApplyRoleButton({ team, role }: { team: string; role: string }) {
  const confirm = () =>
    openConfirmDialog({
      title: t("Apply the role {role}?", { role }),
      description: t("Read the role first. The agents run on your workers, with your secrets."),
      submitLabel: t("Apply role"),
      onSubmit: () => mutateAndRefresh("PATCH /teams/{team}", { team, role }),
    });
  return <Button onClick={confirm}>{t("Apply role")}</Button>;
}

function TeamRow({ team }: { team: Team }) {
  const { name, agents, queued, editable, role, problem, elastic } = team;
  const [isExpanded, setIsExpanded] = useState(false);
  const members = agentsOf(team, useAgents().data ?? []);
  const detail = role
    ? `${role} · ${describeWork(team, members)}`
    : agents.join(", ") || t("No agents yet");
  return (
    <li className="flex-wrap">
      <IconButton
        label={t("Agents of {name}", { name })}
        icon={isExpanded ? ChevronDown : ChevronRight}
        aria-expanded={isExpanded}
        disabled={members.length === 0}
        onClick={() => setIsExpanded(!isExpanded)}
      />
      <RowSummary title={name} detail={detail} />
      {queued > 0 && <span className="text-xs text-muted">{t("{n} queued", { n: queued })}</span>}
      {editable && role && elastic?.role_changed_by && <ApplyRoleButton team={name} role={role} />}
      {editable && (
        <div className="flex">
          <IconButton
            label={t("Edit {name}", { name })}
            icon={Pencil}
            onClick={() => openDialog(<TeamDialog team={team} />)}
          />
          <RemoveButton
            name={name}
            consequence={t(
              elastic
                ? "The team's agents finish their work, and are then archived. Tasks that no agent has taken are unassigned."
                : "The team's agents are kept. Tasks that no agent has taken are unassigned.",
            )}
            onRemove={() => mutateAndRefresh("DELETE /teams/{team}", { team: name })}
          />
        </div>
      )}
      {problem && (
        <p lang="en" className="w-full text-xs wrap-anywhere text-warn">
          <InlineCodeText text={problem} />
        </p>
      )}
      {isExpanded && members.length > 0 && (
        <div className="w-full">
          <AgentTable agents={members} narrow />
        </div>
      )}
    </li>
  );
}

export function TeamsTab() {
  return (
    <Column>
      <Section
        title={t("Teams")}
        description={t("When you assign a task to a team, its first free agent takes the task.")}
        action={<AddButton label={t("New team")} dialog={<TeamDialog />} />}
      >
        <QueryResult query={useTeams()}>
          {(teams) => (
            <RowList emptyText={t("No teams yet.")}>
              {teams.map((team) => (
                <TeamRow key={team.name} team={team} />
              ))}
            </RowList>
          )}
        </QueryResult>
      </Section>
    </Column>
  );
}
