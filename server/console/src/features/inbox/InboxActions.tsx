// The actions that the server offers for resolving an inbox item.
import { ArrowRightLeft, CircleX, RotateCcw, UserRoundPen } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { useAgents } from "@/api/sharedQueries";
import type { Attention, Remedy } from "@/api/types";
import { MoveDialog } from "@/features/agents/failover";
import { useAssigneeChoices } from "@/features/tasks/choices";
import { useTeamChoices } from "@/features/teams/choices";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { openConfirmDialog, openDialog } from "@/ui/dialog";
import { Picker } from "@/ui/Picker";

export function InboxActions({ item }: { item: Attention }) {
  const resolve = (action: Remedy, to?: string) =>
    mutateAndRefresh("POST /attention/{item}/resolve", { item: item.id, action, to });
  const people = useAssigneeChoices();
  const teams = useTeamChoices();
  const agent = useAgents().data?.find((candidate) => candidate.name === item.agent);
  const confirmCancel = () =>
    openConfirmDialog({
      title: item.task
        ? t("Cancel {task} and stop its work?", { task: item.task })
        : t("Cancel this work?"),
      submitLabel: t("Cancel work"),
      onSubmit: () => resolve("cancel"),
    });

  const isOffered = (action: Remedy) => item.actions.includes(action);
  return (
    <div role="group" aria-label={t("Resolve")} className="flex flex-wrap gap-2">
      {isOffered("retry") && (
        <Button icon={RotateCcw} onClick={() => resolve("retry")}>
          {t("Retry")}
        </Button>
      )}
      {isOffered("reassign") && (
        <Picker
          label={t("Reassign")}
          choices={item.kind === "failed_review" ? people : [...teams, ...people]}
          onPick={(to) => resolve("reassign", to)}
          trigger={<Button icon={UserRoundPen}>{t("Reassign")}</Button>}
        />
      )}
      {isOffered("move") && (
        <Button
          icon={ArrowRightLeft}
          onClick={() =>
            openDialog(<MoveDialog agent={agent} onMove={(to) => resolve("move", to)} />)
          }
        >
          {t("Move")}
        </Button>
      )}
      {isOffered("cancel") && (
        <Button icon={CircleX} onClick={confirmCancel}>
          {t("Cancel work")}
        </Button>
      )}
    </div>
  );
}
