// The list of teams. A team is a set of agents that share a queue.
import { Pencil } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { useAgents, useTeams } from "@/api/sharedQueries";
import type { Team } from "@/api/types";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkboxes, NameField, type FormValues } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";
import { TeamIcon } from "./choices";

function TeamDialog({ team }: { team?: Team }) {
  const directableAgents = (useAgents().data ?? [])
    .filter((agent) => agent.actions.includes("direct"))
    .map((agent) => agent.name);
  const names = [...new Set([...(team?.agents ?? []), ...directableAgents])].toSorted();
  const submit = ({ text, list }: FormValues) =>
    team
      ? mutateAndRefresh("PATCH /teams/{team}", { team: team.name, agents: list("agents") })
      : mutateAndRefresh("POST /teams", { name: text("name"), agents: list("agents") });
  return (
    <FormDialog
      title={team ? t("Edit {name}", { name: team.name }) : t("New team")}
      submitLabel={team ? t("Save") : t("Create team")}
      onSubmit={submit}
    >
      {!team && <NameField placeholder="coders" />}
      <Checkboxes
        name="agents"
        label={t("Agents")}
        emptyText={t("No agents yet")}
        values={names}
        checked={team?.agents}
      />
    </FormDialog>
  );
}

function TeamRow({ team }: { team: Team }) {
  const { name, agents, queued, editable } = team;
  return (
    <li>
      <TeamIcon />
      <RowSummary title={name} detail={agents.join(", ") || t("No agents yet")} />
      {queued > 0 && <span className="text-xs text-muted">{t("{n} queued", { n: queued })}</span>}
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
              "The team's agents are kept. Tasks that no agent has taken are unassigned.",
            )}
            onRemove={() => mutateAndRefresh("DELETE /teams/{team}", { team: name })}
          />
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
