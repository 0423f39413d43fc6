// Short lists whose items can be added and removed, such as tokens or rules.
import { Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { Button, IconButton } from "./Button";
import { openConfirmDialog, openDialog } from "./dialog";
import { EmptyText } from "./states";

/** A bordered list of rows, or `emptyText` if there are none. */
export function RowList({ emptyText, children }: { emptyText?: string; children: ReactNode[] }) {
  if (children.length === 0) return <EmptyText>{emptyText}</EmptyText>;
  return (
    <ul className="card divide-y [&>li]:flex [&>li]:min-h-11 [&>li]:items-center [&>li]:gap-3 [&>li]:px-3 [&>li]:py-1.5">
      {children}
    </ul>
  );
}

export function AddButton({ label, dialog }: { label: string; dialog: ReactNode }) {
  return (
    <Button icon={Plus} onClick={() => openDialog(dialog)}>
      {label}
    </Button>
  );
}

export function RemoveButton({
  name,
  consequence,
  onRemove,
}: {
  name: string;
  consequence: string;
  onRemove: () => Promise<unknown>;
}) {
  const confirmRemoval = () =>
    openConfirmDialog({
      title: t("Remove {name}?", { name }),
      description: consequence,
      submitLabel: t("Remove"),
      onSubmit: onRemove,
    });
  return <IconButton label={t("Remove {name}", { name })} icon={Trash2} onClick={confirmRemoval} />;
}

export function RowSummary({
  title,
  detail,
  mono,
}: {
  title: string;
  detail: string;
  mono?: boolean;
}) {
  return (
    <div className="min-w-0 flex-1">
      <p className={mono ? "font-mono text-xs/5 wrap-anywhere" : "truncate font-medium"}>{title}</p>
      <p className="truncate text-xs text-muted">{detail}</p>
    </div>
  );
}
