// Lists the skills of the organization, or of one agent or role.
import { BookOpen, Plus, X } from "lucide-react";
import { mutateAndRefresh, useFullList } from "@/api/cache";
import type { Skill } from "@/api/types";
import { t } from "@/i18n";
import { Button, IconButton } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Column, Section } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { AddButton, RemoveButton, RowList } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";
import { ExistingSkillDialog, SkillDialog } from "./SkillDialog";

const useSkills = () => useFullList("GET /skills", {});

function SkillButton({ name, description }: { name: string; description?: string }) {
  return (
    <>
      <BookOpen className="text-muted" />
      <button
        type="button"
        className="group min-w-0 flex-1 text-start"
        onClick={() => openDialog(<ExistingSkillDialog skill={name} />)}
      >
        <span className="block truncate font-medium group-hover:underline">{name}</span>
        <span className="block truncate text-xs text-muted">{description}</span>
      </button>
    </>
  );
}

function SkillRow({ skill: { name, description, agents, roles, actions } }: { skill: Skill }) {
  const names = [...agents, ...roles].join(", ");
  return (
    <li>
      <SkillButton name={name} description={description} />
      <span className="max-w-40 truncate text-xs text-muted max-md:hidden">{names}</span>
      {actions.includes("delete") && (
        <RemoveButton
          name={name}
          consequence={
            names
              ? t("The skill is also removed from {names}.", { names })
              : t("No agent or role uses this skill.")
          }
          onRemove={() =>
            mutateAndRefresh("DELETE /skills/{skill}", { skill: name, force: names !== "" })
          }
        />
      )}
    </li>
  );
}

export function SkillsTab() {
  return (
    <Column>
      <Section
        title={t("Skills")}
        description={t("SKILL.md folders, placed where each CLI finds them.")}
        action={<AddButton label={t("New skill")} dialog={<SkillDialog />} />}
      >
        <QueryResult query={useSkills()}>
          {(skills) => (
            <RowList emptyText={t("No skills yet.")}>
              {skills.map((skill) => (
                <SkillRow key={skill.name} skill={skill} />
              ))}
            </RowList>
          )}
        </QueryResult>
      </Section>
    </Column>
  );
}

export function SkillsSection({
  skills,
  onSave,
}: {
  skills: string[];
  onSave: ((skills: string[]) => Promise<unknown>) | false;
}) {
  const allSkills = useSkills().data ?? [];
  const addButton = onSave && (
    <Picker
      label={t("Add a skill")}
      choices={allSkills
        .filter((skill) => !skills.includes(skill.name))
        .map(({ name }) => ({ value: name, label: name }))}
      onPick={(name) => onSave([...skills, name])}
      trigger={<Button icon={Plus}>{t("Add a skill")}</Button>}
    />
  );
  return (
    <Section title={t("Skills")} action={addButton}>
      <RowList emptyText={t("No skills assigned.")}>
        {skills.map((name) => (
          <li key={name}>
            <SkillButton
              name={name}
              description={allSkills.find((skill) => skill.name === name)?.description}
            />
            {onSave && (
              <IconButton
                label={t("Remove {name}", { name })}
                icon={X}
                onClick={() => onSave(skills.filter((other) => other !== name))}
              />
            )}
          </li>
        ))}
      </RowList>
    </Section>
  );
}
