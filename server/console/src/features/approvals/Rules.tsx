// The rules that allow things unasked in a project.
import { Pencil } from "lucide-react";
import { change, useAll } from "@/api/cache";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { TextArea, TextField } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { Loaded } from "@/ui/states";

export function PatternField({ pattern }: { pattern?: string }) {
  return (
    <TextArea
      name="pattern"
      label={t("Pattern")}
      hint={t("The exact command or argument, or its beginning and a *.")}
      required
      spellCheck={false}
      defaultValue={pattern}
      className="min-h-0! font-mono text-xs/5"
    />
  );
}

export function Rules({ project }: { project: string }) {
  const add = (
    <FormDialog
      title={t("New rule")}
      action={t("Save")}
      onSubmit={({ text }) =>
        change("POST /projects/{project}/rules", { project, tool: text("tool"), pattern: text("pattern") })
      }
    >
      <TextField name="tool" label={t("Tool")} required defaultValue="Bash" />
      <PatternField />
    </FormDialog>
  );
  const edit = (rule: string, pattern: string) =>
    openDialog(
      <FormDialog
        title={t("Edit rule")}
        action={t("Save")}
        onSubmit={({ text }) => change("PATCH /rules/{rule}", { rule, pattern: text("pattern") })}
      >
        <PatternField pattern={pattern} />
      </FormDialog>,
    );
  return (
    <Column>
      <Section
        title={t("Allowed without asking")}
        description={t("A rule holds for the agents that its author may direct.")}
        action={<AddButton label={t("New rule")} dialog={add} />}
      >
        <Loaded query={useAll("GET /projects/{project}/rules", { project })}>
          {(rules) => (
            <Rows none={t("There are no rules. An approval can make one.")}>
              {rules.map(({ id, tool, pattern, task, author }) => (
                <li key={id}>
                  <Titled
                    mono
                    title={pattern}
                    detail={[tool, task && t("only in {task}", { task }), author].filter(Boolean).join(" · ")}
                  />
                  <IconButton
                    label={t("Edit {name}", { name: pattern })}
                    icon={Pencil}
                    className="-me-2"
                    onClick={() => edit(id, pattern)}
                  />
                  <RemoveButton
                    name={pattern}
                    effect={t("Agents will ask again.")}
                    remove={() => change("DELETE /rules/{rule}", { rule: id })}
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
