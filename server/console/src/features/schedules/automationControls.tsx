// The status, menu and list cells that schedules and triggers share.
import { Pause, Pencil, Play, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import type { Schedule, Trigger } from "@/api/types";
import { t } from "@/i18n";
import { openConfirmDialog, openDialog } from "@/ui/dialog";
import { Status } from "@/ui/indicators";
import { Menu } from "@/ui/Menu";

export function AutomationStatus({ automation }: { automation: Schedule | Trigger }) {
  if (automation.paused) return <Status tone="muted" label={t("Paused")} />;
  if (automation.last?.outcome === "failed") return <Status tone="bad" label={t("Failed")} />;
  if ("next_at" in automation && !automation.next_at) {
    return <Status tone="muted" label={t("Finished")} />;
  }
  return <Status tone="good" label={t("[running]Active")} />;
}

interface AutomationMenuProps {
  automation: Schedule | Trigger;
  editDialog: ReactNode;
  onSetPaused: (paused: boolean) => Promise<unknown>;
  onRemove: () => Promise<unknown>;
}

export function AutomationMenu({
  automation: { name, paused, actions },
  editDialog,
  onSetPaused,
  onRemove,
}: AutomationMenuProps) {
  const confirmRemove = () =>
    openConfirmDialog({
      title: t("Delete {name}?", { name }),
      description: t("The tasks that it created are kept."),
      submitLabel: t("Delete"),
      onSubmit: onRemove,
    });
  return (
    <Menu
      actions={[
        actions.includes("edit") && {
          label: t("Edit"),
          icon: Pencil,
          run: () => openDialog(editDialog),
        },
        actions.includes("pause") && {
          label: paused ? t("Resume") : t("Pause"),
          icon: paused ? Play : Pause,
          run: () => onSetPaused(!paused),
        },
        actions.includes("delete") && {
          label: t("Delete"),
          icon: Trash2,
          danger: true,
          run: confirmRemove,
        },
      ]}
    />
  );
}

export function AutomationCells({
  automation,
  timing,
  summary,
}: {
  automation: Schedule | Trigger;
  timing: string;
  summary?: string;
}) {
  return (
    <>
      <span className="flex min-w-0 flex-1 gap-x-3 max-md:flex-col md:items-center">
        <span className="shrink-0 truncate font-medium md:w-40">{automation.name}</span>
        <span className="shrink-0 truncate text-soft max-md:text-xs md:w-64">{timing}</span>
        <span className="truncate text-muted max-lg:hidden">{summary}</span>
      </span>
      <span className="md:w-20">
        <AutomationStatus automation={automation} />
      </span>
    </>
  );
}

export const LAST_CELL_CLASSES = "w-36 shrink-0 text-end text-xs text-muted max-md:hidden";
