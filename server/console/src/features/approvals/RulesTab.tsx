// The approval rules of one project or of all, which allow or deny tool calls without asking.
import { Pencil } from "lucide-react";
import { useState, type ReactNode } from "react";
import { mutateAndRefresh, useFullList } from "@/api/cache";
import type { Rule, RuleEffect } from "@/api/types";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Select, TextArea, TextField, type FormValues } from "@/ui/form";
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

const EFFECT_LABELS: Record<RuleEffect, string> = { allow: t("Allow"), deny: t("Deny") };

function NewRuleDialog({ project }: { project?: string }) {
  const [effect, setEffect] = useState<RuleEffect>("allow");
  const submit = ({ text, optional }: FormValues) => {
    const reason = effect === "deny" ? optional("reason") : undefined;
    const rule = { tool: text("tool"), pattern: text("pattern"), effect, reason };
    return project
      ? mutateAndRefresh("POST /projects/{project}/rules", { project, ...rule })
      : mutateAndRefresh("POST /rules", rule);
  };
  return (
    <FormDialog title={t("New rule")} submitLabel={t("Save")} onSubmit={submit}>
      <Select
        label={t("Effect")}
        options={EFFECT_LABELS}
        value={effect}
        onChange={(event) => setEffect(event.target.value as RuleEffect)}
      />
      <TextField name="tool" label={t("Tool")} required defaultValue="Bash" />
      <PatternField />
      {effect === "deny" && (
        <TextField
          name="reason"
          label={t("Reason (optional)")}
          hint={t("The agent reads the reason and continues.")}
        />
      )}
    </FormDialog>
  );
}

function RuleRow({ rule }: { rule: Rule }) {
  const { id, effect, tool, pattern, task, author, reason } = rule;
  const editDialog = (
    <FormDialog
      title={t("Edit rule")}
      submitLabel={t("Save")}
      onSubmit={({ text }) =>
        mutateAndRefresh("PATCH /rules/{rule}", { rule: id, pattern: text("pattern") })
      }
    >
      <PatternField pattern={pattern} />
    </FormDialog>
  );
  const details = [
    EFFECT_LABELS[effect],
    tool,
    task && t("only in {task}", { task }),
    author,
    reason,
  ];
  return (
    <li>
      <RowSummary mono title={pattern} detail={details.filter(Boolean).join(" · ")} />
      <IconButton
        label={t("Edit {name}", { name: pattern })}
        icon={Pencil}
        className="-me-2"
        onClick={() => openDialog(editDialog)}
      />
      <RemoveButton
        name={pattern}
        consequence={t("Agents will ask again.")}
        onRemove={() => mutateAndRefresh("DELETE /rules/{rule}", { rule: id })}
      />
    </li>
  );
}

const renderRules = (rules: Rule[]) => (
  <RowList emptyText={t("No rules yet. You can also create one when you approve a request.")}>
    {rules.map((rule) => (
      <RuleRow key={rule.id} rule={rule} />
    ))}
  </RowList>
);

function ProjectRules({ project }: { project: string }) {
  const query = useFullList("GET /projects/{project}/rules", { project });
  return <QueryResult query={query}>{renderRules}</QueryResult>;
}

function GlobalRules() {
  return <QueryResult query={useFullList("GET /rules", {})}>{renderRules}</QueryResult>;
}

/** Without a project, shows the rules for all projects. */
export function RulesTab({ project, children }: { project?: string; children?: ReactNode }) {
  return (
    <Column>
      <Section
        title={project ? t("Rules for this project") : t("Rules for all projects")}
        description={t(
          "Rules decide what an agent would otherwise ask about, and a rule that denies wins. A rule applies to the agents that its author can direct.",
        )}
        action={<AddButton label={t("New rule")} dialog={<NewRuleDialog project={project} />} />}
      >
        {project ? <ProjectRules project={project} /> : <GlobalRules />}
      </Section>
      {children}
    </Column>
  );
}
