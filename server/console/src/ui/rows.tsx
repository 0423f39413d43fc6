// A short list of things that are added and removed, such as tokens or rules.
import { Plus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { Button, IconButton } from "./Button";
import { confirm, openDialog } from "./dialog";
import { Blank } from "./states";

/** A box of rows, or one line saying that there are none. */
export function Rows({ none, children }: { none?: string; children: ReactNode[] }) {
  if (children.length === 0) return <Blank>{none}</Blank>;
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
  effect,
  remove,
}: {
  name: string;
  effect: string;
  remove: () => Promise<unknown>;
}) {
  const ask = () =>
    confirm({ title: t("Remove {name}?", { name }), description: effect, action: t("Remove"), onSubmit: remove });
  return <IconButton label={t("Remove {name}", { name })} icon={Trash2} onClick={ask} />;
}

export function Titled({ title, detail, mono }: { title: string; detail: string; mono?: boolean }) {
  return (
    <div className="min-w-0 flex-1">
      <p className={mono ? "font-mono text-xs/5 wrap-anywhere" : "truncate font-medium"}>{title}</p>
      <p className="truncate text-xs text-muted">{detail}</p>
    </div>
  );
}
