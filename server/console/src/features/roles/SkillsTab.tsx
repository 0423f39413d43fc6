// Skills: all that the organization has, and those of one agent or role.
import { BookOpen, Plus, X } from "lucide-react";
import { change, useAll } from "@/api/cache";
import type { Skill } from "@/api/types";
import { t } from "@/i18n";
import { Button, IconButton } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Column, Section } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { AddButton, RemoveButton, Rows } from "@/ui/rows";
import { Loaded } from "@/ui/states";
import { OpenSkill, SkillDialog } from "./SkillDialog";

const useSkills = () => useAll("GET /skills", {});

function Opener({ name, description }: { name: string; description?: string }) {
  return (
    <>
      <BookOpen className="text-muted" />
      <button
        type="button"
        className="group min-w-0 flex-1 text-start"
        onClick={() => openDialog(<OpenSkill skill={name} />)}
      >
        <span className="block truncate font-medium group-hover:underline">{name}</span>
        <span className="block truncate text-xs text-muted">{description}</span>
      </button>
    </>
  );
}

function Row({ skill: { name, description, agents, roles, actions } }: { skill: Skill }) {
  const names = [...agents, ...roles].join(", ");
  return (
    <li>
      <Opener name={name} description={description} />
      <span className="max-w-40 truncate text-xs text-muted max-md:hidden">{names}</span>
      {actions.includes("delete") && (
        <RemoveButton
          name={name}
          effect={names ? t("It is also taken off {names}.", { names }) : t("No agent or role has it.")}
          remove={() => change("DELETE /skills/{skill}", { skill: name, force: names !== "" })}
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
        <Loaded query={useSkills()}>
          {(skills) => (
            <Rows none={t("There are no skills yet.")}>
              {skills.map((skill) => (
                <Row key={skill.name} skill={skill} />
              ))}
            </Rows>
          )}
        </Loaded>
      </Section>
    </Column>
  );
}

export function SkillsSection({
  skills,
  save,
}: {
  skills: string[];
  save: ((skills: string[]) => Promise<unknown>) | false;
}) {
  const all = useSkills().data ?? [];
  const add = save && (
    <Picker
      label={t("Add a skill")}
      choices={all.filter((it) => !skills.includes(it.name)).map(({ name }) => ({ value: name, label: name }))}
      onPick={(name) => save([...skills, name])}
      trigger={<Button icon={Plus}>{t("Add a skill")}</Button>}
    />
  );
  return (
    <Section title={t("Skills")} action={add}>
      <Rows none={t("It has no skills.")}>
        {skills.map((name) => (
          <li key={name}>
            <Opener name={name} description={all.find((it) => it.name === name)?.description} />
            {save && (
              <IconButton
                label={t("Remove {name}", { name })}
                icon={X}
                onClick={() => save(skills.filter((it) => it !== name))}
              />
            )}
          </li>
        ))}
      </Rows>
    </Section>
  );
}
