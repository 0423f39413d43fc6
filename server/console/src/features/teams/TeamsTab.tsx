// Teams: sets of agents with one queue.
import { Pencil } from "lucide-react";
import { change } from "@/api/cache";
import { useAgents, useTeams } from "@/api/directory";
import type { Team } from "@/api/types";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkboxes, NameField, type Values } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { Loaded } from "@/ui/states";
import { TeamIcon } from "./choices";

function TeamDialog({ team }: { team?: Team }) {
  const directable = (useAgents().data ?? []).filter((it) => it.actions.includes("direct")).map((it) => it.name);
  const names = [...new Set([...(team?.agents ?? []), ...directable])].toSorted();
  const submit = ({ text, all }: Values) =>
    team
      ? change("PATCH /teams/{team}", { team: team.name, agents: all("agents") })
      : change("POST /teams", { name: text("name"), agents: all("agents") });
  return (
    <FormDialog
      title={team ? t("Edit {name}", { name: team.name }) : t("New team")}
      action={team ? t("Save") : t("Create team")}
      onSubmit={submit}
    >
      {!team && <NameField placeholder="coders" />}
      <Checkboxes name="agents" label={t("Agents")} none={t("No agents yet")} values={names} checked={team?.agents} />
    </FormDialog>
  );
}

function Row({ team }: { team: Team }) {
  const { name, agents, queued, editable } = team;
  return (
    <li>
      <TeamIcon />
      <Titled title={name} detail={agents.join(", ") || t("No agents yet")} />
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
            effect={t("Its agents stay. The tasks that none of them has taken are unassigned.")}
            remove={() => change("DELETE /teams/{team}", { team: name })}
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
        description={t("Assign a task to a team, and the first of its agents that is free takes it.")}
        action={<AddButton label={t("New team")} dialog={<TeamDialog />} />}
      >
        <Loaded query={useTeams()}>
          {(teams) => (
            <Rows none={t("There are no teams yet.")}>
              {teams.map((team) => (
                <Row key={team.name} team={team} />
              ))}
            </Rows>
          )}
        </Loaded>
      </Section>
    </Column>
  );
}
