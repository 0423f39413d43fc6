// The card for approving an agent's implementation plan, or sending it back with comments.
import { ClipboardList } from "lucide-react";
import type { Approval } from "@/api/types";
import { RequestCard, RequestOutcome } from "@/features/conversations/RequestCard";
import { t } from "@/i18n";
import { Markdown } from "@/markdown/Markdown";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { TextArea } from "@/ui/form";
import { decideApproval } from "./decideApproval";

function DecisionButtons({ approval }: { approval: Approval }) {
  if (approval.scopes.length === 0) {
    return <p className="text-muted">{t("Only someone who can direct this agent can decide.")}</p>;
  }
  const sendBackDialog = (
    <FormDialog
      title={t("Request changes to the plan")}
      submitLabel={t("Send back")}
      onSubmit={({ text }) => decideApproval(approval, { allow: false, reason: text("reason") })}
    >
      <TextArea name="reason" label={t("What must change?")} required />
    </FormDialog>
  );
  return (
    <div className="flex flex-wrap gap-2">
      <Button variant="primary" onClick={() => decideApproval(approval, { allow: true })}>
        {t("Approve plan")}
      </Button>
      <Button onClick={() => openDialog(sendBackDialog)}>{t("Request changes")}</Button>
    </div>
  );
}

function describeOutcome({ state, decided_by }: Approval) {
  const name = decided_by ?? "belay";
  if (state === "allowed") return t("{name} approved this plan.", { name });
  if (state === "denied") return t("{name} sent this plan back.", { name });
  return t("No longer needed.");
}

export function ImplementationPlanCard({ approval }: { approval: Approval }) {
  const pending = approval.state === "pending";
  return (
    <RequestCard
      name={t("Implementation plan")}
      icon={ClipboardList}
      pendingLabel={pending && t("Implementation plan to approve")}
      footer={
        pending ? (
          <DecisionButtons approval={approval} />
        ) : (
          <RequestOutcome
            positive={approval.state === "allowed"}
            summary={describeOutcome(approval)}
            comment={approval.remark}
          />
        )
      }
    >
      <Markdown text={approval.detail ?? approval.argument} />
    </RequestCard>
  );
}
