// The navigation bar at the bottom of a phone's screen.
import { Link, useLocation } from "@tanstack/react-router";
import clsx from "clsx";
import { Ellipsis, MessagesSquare, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { useConversations } from "@/api/sharedQueries";
import { t } from "@/i18n";
import { MAIN_PAGES, type MainPage } from "./mainPages";
import { InboxCount } from "./navigation";

const { inbox, tasks, fleet } = MAIN_PAGES;

/** Maps a page's first path segment to its bottom bar link. Other pages belong to More. */
const BOTTOM_BAR_LINK_BY_SEGMENT: Record<string, string> = {
  inbox: inbox.to,
  tasks: tasks.to,
  chat: "/chat",
  channels: "/chat",
  dm: "/chat",
  fleet: fleet.to,
  agents: fleet.to,
  roles: fleet.to,
};

function BottomBarLink({
  to,
  label,
  icon: Icon,
  children,
}: {
  to: MainPage["to"] | "/chat" | "/more";
  label: string;
  icon: LucideIcon;
  children?: ReactNode;
}) {
  const active =
    useLocation({
      select: (location) => BOTTOM_BAR_LINK_BY_SEGMENT[location.pathname.split("/")[1]!] ?? "/more",
    }) === to;
  return (
    <Link
      to={to}
      className={clsx(
        "relative flex h-14 flex-1 flex-col items-center justify-center gap-1 text-xs font-medium",
        active ? "text-accent" : "text-muted",
      )}
    >
      <Icon className="size-5!" />
      {label}
      <span className="absolute start-1/2 top-1 ms-1">{children}</span>
    </Link>
  );
}

export function BottomBar() {
  const unread =
    useConversations().data?.filter((conversation) => conversation.unread > 0).length ?? 0;
  return (
    <nav
      aria-label={t("Main")}
      className="flex shrink-0 border-t bg-panel pb-[env(safe-area-inset-bottom)]"
    >
      <BottomBarLink to={inbox.to} label={inbox.label} icon={inbox.icon}>
        <InboxCount urgent />
      </BottomBarLink>
      <BottomBarLink to={tasks.to} label={tasks.label} icon={tasks.icon} />
      <BottomBarLink to="/chat" label={t("Chat")} icon={MessagesSquare}>
        {unread > 0 && (
          <span
            role="img"
            aria-label={t("{n} unread", { n: unread })}
            className="ms-1 mt-1 block size-2 rounded-full bg-accent-fill"
          />
        )}
      </BottomBarLink>
      <BottomBarLink to={fleet.to} label={fleet.label} icon={fleet.icon} />
      <BottomBarLink to="/more" label={t("More")} icon={Ellipsis} />
    </nav>
  );
}
