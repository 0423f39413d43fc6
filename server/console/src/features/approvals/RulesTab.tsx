// A project's approval rules, which allow tool calls without asking.
import { Pencil } from "lucide-react";
import { mutateAndRefresh, useFullList } from "@/api/cache";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { TextArea, TextField } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";

export function PatternField({ pattern }: { pattern?: string }) {
  return (
    <TextArea
      name="pattern"
      label={t("Pattern")}
      hint={t("The exact command or argument, or a prefix followed by *.")}
      required
      spellCheck={false}
      defaultValue={pattern}
      className="min-h-0! font-mono text-xs/5"
    />
  );
}

export function RulesTab({ project }: { project: string }) {
  const newRuleDialog = (
    <FormDialog
      title={t("New rule")}
      submitLabel={t("Save")}
      onSubmit={({ text }) =>
        mutateAndRefresh("POST /projects/{project}/rules", {
          project,
          tool: text("tool"),
          pattern: text("pattern"),
        })
      }
    >
      <TextField name="tool" label={t("Tool")} required defaultValue="Bash" />
      <PatternField />
    </FormDialog>
  );
  const openEditDialog = (rule: string, pattern: string) =>
    openDialog(
      <FormDialog
        title={t("Edit rule")}
        submitLabel={t("Save")}
        onSubmit={({ text }) =>
          mutateAndRefresh("PATCH /rules/{rule}", { rule, pattern: text("pattern") })
        }
      >
        <PatternField pattern={pattern} />
      </FormDialog>,
    );
  return (
    <Column>
      <Section
        title={t("Allowed without asking")}
        description={t("A rule applies to the agents that its author can direct.")}
        action={<AddButton label={t("New rule")} dialog={newRuleDialog} />}
      >
        <QueryResult query={useFullList("GET /projects/{project}/rules", { project })}>
          {(rules) => (
            <RowList
              emptyText={t("No rules yet. You can also create one when you approve a request.")}
            >
              {rules.map(({ id, tool, pattern, task, author }) => (
                <li key={id}>
                  <RowSummary
                    mono
                    title={pattern}
                    detail={[tool, task && t("only in {task}", { task }), author]
                      .filter(Boolean)
                      .join(" · ")}
                  />
                  <IconButton
                    label={t("Edit {name}", { name: pattern })}
                    icon={Pencil}
                    className="-me-2"
                    onClick={() => openEditDialog(id, pattern)}
                  />
                  <RemoveButton
                    name={pattern}
                    consequence={t("Agents will ask again.")}
                    onRemove={() => mutateAndRefresh("DELETE /rules/{rule}", { rule: id })}
                  />
                </li>
              ))}
            </RowList>
          )}
        </QueryResult>
      </Section>
    </Column>
  );
}
