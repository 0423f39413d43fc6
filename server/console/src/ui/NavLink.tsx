// The links and link groups of the sidebar.
import { Link, type LinkOptions } from "@tanstack/react-router";
import clsx from "clsx";
import type { ReactNode } from "react";

export const NAV_ROW_CLASSES =
  "flex h-7.5 w-full items-center gap-2.5 rounded-md px-2.5 text-start hover:bg-hover max-md:h-11 max-md:text-base [&>svg]:text-muted";

export function NavLink({
  link,
  icon,
  bold,
  active,
  children,
}: {
  link: LinkOptions;
  icon: ReactNode;
  bold?: boolean;
  /** Highlights the link although the current URL does not match it. */
  active?: boolean;
  children: ReactNode;
}) {
  return (
    <Link
      {...link}
      className={clsx(
        NAV_ROW_CLASSES,
        "aria-[current]:bg-active aria-[current]:text-ink",
        active && "bg-active",
        bold ? "font-semibold text-ink" : "font-[450] text-soft",
      )}
    >
      {icon}
      {children}
    </Link>
  );
}

export function NavGroup({
  title,
  action,
  children,
}: {
  title: string;
  action?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div role="group" aria-label={title} className="mt-3 flex flex-col gap-px">
      <div className="flex min-h-7 items-center justify-between ps-2.5 pe-1 text-xs font-medium text-muted">
        {title}
        {action}
      </div>
      {children}
    </div>
  );
}
