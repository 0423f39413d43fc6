// The elastic teams whose agents are all members of a project.
import { mutateAndRefresh } from "@/api/cache";
import { useTeams } from "@/api/sharedQueries";
import type { Project } from "@/api/types";
import { TeamIcon } from "@/features/teams/choices";
import { t } from "@/i18n";
import { FormDialog } from "@/ui/dialog";
import { Select, toOptions } from "@/ui/form";
import { Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList } from "@/ui/RowList";

export function ProjectTeams({ project }: { project: Project }) {
  const names = project.teams ?? [];
  const others = (useTeams().data ?? [])
    .filter((team) => team.elastic && !names.includes(team.name))
    .map((team) => team.name);
  if (names.length + others.length === 0) return null;
  const editable = project.actions.includes("edit");
  const change = (method: "PUT" | "DELETE", member: string) =>
    mutateAndRefresh(`${method} /projects/{project}/members/{member}`, {
      project: project.name,
      member,
    });
  const addDialog = (
    <FormDialog
      title={t("Add team")}
      submitLabel={t("Save")}
      onSubmit={({ text }) => change("PUT", text("team"))}
    >
      <Select name="team" label={t("Team")} options={toOptions(others)} />
    </FormDialog>
  );
  return (
    <Section
      title={t("Teams")}
      description={t("Every agent that these teams make becomes a member.")}
      action={
        editable && others.length > 0 && <AddButton label={t("Add team")} dialog={addDialog} />
      }
    >
      <RowList emptyText={t("No teams yet.")}>
        {names.map((name) => (
          <li key={name}>
            <TeamIcon />
            <span className="min-w-0 flex-1 truncate font-medium">{name}</span>
            {editable && (
              <RemoveButton
                name={name}
                consequence={t(
                  "Its agents leave the project. In a private project, their unfinished tasks are unassigned.",
                )}
                onRemove={() => change("DELETE", name)}
              />
            )}
          </li>
        ))}
      </RowList>
    </Section>
  );
}
