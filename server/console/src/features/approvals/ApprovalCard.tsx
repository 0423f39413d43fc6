// The card for deciding a request to use a tool or reach a host, or answering a CLI's question.
import { ShieldQuestionMark } from "lucide-react";
import type { Approval, Reach } from "@/api/types";
import { AnswerForm, RequestCard, RequestOutcome } from "@/features/conversations/RequestCard";
import { HostField } from "@/features/projects/AllowedHosts";
import { t } from "@/i18n";
import { Markdown } from "@/markdown/Markdown";
import { Button } from "@/ui/Button";
import { CodeBlock } from "@/ui/CodeBlock";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, TextArea } from "@/ui/form";
import { decideApproval, type Decision } from "./decideApproval";
import { PatternField } from "./RulesTab";

function DecisionButtons({ approval }: { approval: Approval }) {
  const { scopes, task, question, choices, argument, host } = approval;
  const decide = (decision: Decision) => decideApproval(approval, decision);
  if (scopes.length === 0) {
    return <p className="text-muted">{t("Only someone who can direct this agent can decide.")}</p>;
  }
  if (question !== null) {
    return <AnswerForm choices={choices} onAnswer={(answer) => decide({ allow: true, answer })} />;
  }

  const renderHostButton = (scope: Reach, label: string) => {
    const dialog = (
      <FormDialog
        title={label}
        submitLabel={t("Allow")}
        onSubmit={({ text }) => decide({ allow: true, scope, pattern: text("host") })}
      >
        <HostField host={argument} />
      </FormDialog>
    );
    const onClick = () =>
      scope === "project" ? openDialog(dialog) : decide({ allow: true, scope });
    return scopes.includes(scope) && <Button onClick={onClick}>{label}</Button>;
  };
  const renderRuleButton = (scope: Reach, label: string) => {
    // If the pattern is unchanged, omit it. The server then creates a rule for the exact argument,
    // even if that argument ends in `*`.
    const submit = (pattern: string) =>
      decide({ allow: true, scope, pattern: pattern === argument.trim() ? undefined : pattern });
    const dialog = (
      <FormDialog
        title={label}
        submitLabel={t("Allow")}
        onSubmit={({ text }) => submit(text("pattern"))}
      >
        <PatternField pattern={argument} />
      </FormDialog>
    );
    return scopes.includes(scope) && <Button onClick={() => openDialog(dialog)}>{label}</Button>;
  };
  const denyDialog = (
    <FormDialog
      title={t("Deny")}
      submitLabel={t("Deny")}
      danger
      onSubmit={({ optional, checked }) =>
        decide({
          allow: false,
          reason: optional("reason"),
          scope: checked("always") ? "project" : undefined,
        })
      }
    >
      <TextArea
        name="reason"
        label={t("Reason (optional)")}
        hint={t("The agent reads the reason and continues.")}
      />
      {scopes.includes("project") && <Checkbox name="always" label={t("Always in this project")} />}
    </FormDialog>
  );
  const renderScopeButton = host ? renderHostButton : renderRuleButton;
  return (
    <div className="flex flex-wrap gap-2">
      <Button variant="primary" onClick={() => decide({ allow: true })}>
        {t("Allow once")}
      </Button>
      {renderScopeButton("task", task ? t("For this task") : t("For this conversation"))}
      {renderScopeButton("project", t("Always in this project"))}
      <Button className="text-bad md:ms-auto" onClick={() => openDialog(denyDialog)}>
        {t("Deny")}
      </Button>
    </div>
  );
}

function describeOutcome({ state, question, decided_by }: Approval) {
  const name = decided_by ?? "belay";
  if (state === "withdrawn") return t("No longer needed.");
  if (state === "denied") return t("{name} denied this.", { name });
  return question === null ? t("{name} allowed this.", { name }) : t("{name} answered:", { name });
}

function describeRequest({ question, host, tool }: Approval) {
  if (question !== null) return t("Needs an answer");
  return host ? t("Asks to connect to a host") : t("Asks to use {tool}", { tool });
}

export function ApprovalCard({ approval }: { approval: Approval }) {
  const { state, tool, argument, detail, detail_language, question, remark } = approval;
  const pending = state === "pending";
  return (
    <RequestCard
      name={t("Approval")}
      icon={ShieldQuestionMark}
      pendingLabel={pending && describeRequest(approval)}
      footer={
        pending ? (
          <DecisionButtons approval={approval} />
        ) : (
          <RequestOutcome
            positive={state === "allowed"}
            summary={describeOutcome(approval)}
            comment={remark}
          />
        )
      }
    >
      {question !== null ? (
        <Markdown text={question} />
      ) : (
        <>
          {argument && (
            <CodeBlock text={argument} language={tool === "Bash" ? "bash" : null} wrap />
          )}
          {detail && detail !== argument && (
            <CodeBlock text={detail} language={detail_language} wrap />
          )}
        </>
      )}
      {approval.parked && (
        <p className="text-muted">{t("This work is parked, and resumes with your decision.")}</p>
      )}
    </RequestCard>
  );
}
