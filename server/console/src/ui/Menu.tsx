// A menu of actions.
import clsx from "clsx";
import { Ellipsis, type LucideIcon } from "lucide-react";
import { DropdownMenu } from "radix-ui";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { IconButton } from "./Button";
import { toastOnError } from "./toast";

export interface MenuAction {
  label: string;
  icon: LucideIcon;
  danger?: boolean;
  run: () => unknown;
}

export function Menu({
  actions,
  trigger,
}: {
  actions: (MenuAction | false)[];
  trigger?: ReactNode;
}) {
  const available = actions.filter((action) => action !== false);
  if (available.length === 0) return null;
  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger asChild>
        {trigger ?? <IconButton label={t("More actions")} icon={Ellipsis} />}
      </DropdownMenu.Trigger>
      <DropdownMenu.Portal>
        <DropdownMenu.Content
          align={trigger ? "start" : "end"}
          sideOffset={4}
          collisionPadding={8}
          className="floating min-w-48 p-1"
        >
          {available.map(({ label, icon: Icon, danger, run }) => (
            // Defer until the menu has returned the focus, so that a dialog can take it.
            <DropdownMenu.Item
              key={label}
              className={clsx("option", danger && "text-bad")}
              onSelect={() => setTimeout(() => toastOnError(run()))}
            >
              <Icon className={clsx(!danger && "text-muted")} />
              {label}
            </DropdownMenu.Item>
          ))}
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  );
}
