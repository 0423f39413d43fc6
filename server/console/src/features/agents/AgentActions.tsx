// Buttons and menu items for the actions that the server allows on an agent.
import { useNavigate } from "@tanstack/react-router";
import { Archive, ArrowRightLeft, CircleStop, Pencil, Play, Trash2 } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import type { Agent, AgentAction } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { openConfirmDialog, openDialog } from "@/ui/dialog";
import { Menu } from "@/ui/Menu";
import { AgentDialog } from "./AgentDialog";
import { MoveDialog } from "./failover";
import { hasOwnSettings } from "./labels";

export function AgentActions({ agent }: { agent: Agent }) {
  const navigate = useNavigate();
  const agentName = agent.name;
  const isAllowed = (action: AgentAction) => agent.actions.includes(action);

  const stopNow = () => mutateAndRefresh("POST /agents/{agent}/stop", { agent: agentName });
  const stop = () =>
    agent.availability !== "busy"
      ? stopNow()
      : openConfirmDialog({
          title: t("Stop {name}?", { name: agentName }),
          description: t("Running work is interrupted, and resumes when the agent starts again."),
          submitLabel: t("Stop"),
          onSubmit: stopNow,
        });
  const moveDialog = (
    <MoveDialog
      agent={agent}
      onMove={(worker) =>
        mutateAndRefresh("POST /agents/{agent}/move", { agent: agentName, worker })
      }
    />
  );
  const archive = () =>
    openConfirmDialog({
      title: t("Archive {name}?", { name: agentName }),
      description: t(
        "The agent can never run again. Its history is kept, and its unfinished tasks are unassigned.",
      ),
      submitLabel: t("Archive"),
      onSubmit: () => mutateAndRefresh("POST /agents/{agent}/archive", { agent: agentName }),
    });
  const remove = () =>
    openConfirmDialog({
      title: t("Delete {name}?", { name: agentName }),
      description: t("The agent's name can be reused. Everything it wrote is kept."),
      submitLabel: t("Delete"),
      onSubmit: async () => {
        await mutateAndRefresh("DELETE /agents/{agent}", { agent: agentName });
        await navigate({ to: "/fleet" });
      },
    });

  return (
    <>
      {isAllowed("start") && (
        <Button
          variant="primary"
          icon={Play}
          onClick={() => mutateAndRefresh("POST /agents/{agent}/start", { agent: agentName })}
        >
          {t("Start")}
        </Button>
      )}
      {isAllowed("stop") && (
        <Button icon={CircleStop} onClick={stop}>
          {t("Stop")}
        </Button>
      )}
      <Menu
        actions={[
          hasOwnSettings(agent) && {
            label: t("Edit"),
            icon: Pencil,
            run: () => openDialog(<AgentDialog agent={agent} />),
          },
          isAllowed("edit") && {
            label: t("Move to another worker"),
            icon: ArrowRightLeft,
            run: () => openDialog(moveDialog),
          },
          isAllowed("archive") && { label: t("Archive"), icon: Archive, run: archive },
          isAllowed("delete") && { label: t("Delete"), icon: Trash2, danger: true, run: remove },
        ]}
      />
    </>
  );
}
