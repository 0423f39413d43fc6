// Getting around: the sidebar, and on a phone the bottom bar with its last page.
import { Link, useLocation } from "@tanstack/react-router";
import clsx from "clsx";
import { Ellipsis, Flag, MessagesSquare, Search, SquarePen, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { useAgents, useAttention, useConversations, useMe } from "@/api/directory";
import { ConversationList } from "@/features/conversation/ConversationList";
import { NewTask } from "@/features/tasks/NewTask";
import { useFirstSteps } from "@/features/welcome/WelcomePage";
import { t } from "@/i18n";
import { modifier } from "@/lib/browser";
import { openDialog } from "@/ui/dialog";
import { Header } from "@/ui/layout";
import { Count, Key } from "@/ui/marks";
import { NAV_ROW, NavGroup, NavLink } from "@/ui/NavLink";
import { AccountMenu } from "./AccountMenu";
import { DESTINATIONS, type Destination } from "./destinations";
import { Palette } from "./Palette";

const { inbox, tasks, issues, projects, schedules, fleet, workers, usage, settings } = DESTINATIONS;

/** By the first part of a page's address, where that names no destination. */
const BELONGS_TO: Record<string, string> = { agents: fleet.to, roles: fleet.to, triggers: schedules.to };

function Go({ to: { to, label, icon: Icon }, children }: { to: Destination; children?: ReactNode }) {
  const within = useLocation({ select: (it) => BELONGS_TO[it.pathname.split("/")[1] ?? ""] === to });
  return (
    <NavLink place={{ to }} icon={<Icon />} within={within}>
      <span className="flex-1">{label}</span>
      {children}
    </NavLink>
  );
}

function Shortcuts() {
  const look = clsx(NAV_ROW, "font-[450] text-soft");
  return (
    <>
      <button
        type="button"
        className={look}
        aria-keyshortcuts="Control+K Meta+K"
        onClick={() => openDialog(<Palette />)}
      >
        <Search />
        <span className="flex-1">{t("Search")}</span>
        <Key>{modifier}K</Key>
      </button>
      <button type="button" className={look} aria-keyshortcuts="C" onClick={() => openDialog(<NewTask />)}>
        <SquarePen />
        <span className="flex-1">{t("New task")}</span>
        <Key>C</Key>
      </button>
    </>
  );
}

function InboxCount({ urgent }: { urgent?: boolean }) {
  const n = useAttention().data?.length ?? 0;
  return <Count n={n} urgent={urgent} label={t("{n} thing needs you|{n} things need you", { n })} />;
}

export function Sidebar() {
  const steps = useFirstSteps();
  const working = useAgents().data?.filter((it) => it.availability === "busy").length;
  return (
    <nav aria-label={t("Main")} className="flex w-64 shrink-0 flex-col px-2.5 pt-4 pb-2">
      <AccountMenu />
      <div className="mt-2 flex flex-col gap-px">
        <Shortcuts />
      </div>
      <div className="-mx-2.5 mt-3 min-h-0 flex-1 overflow-y-auto px-2.5">
        <div className="flex flex-col gap-px">
          {steps && !steps.task && (
            <NavLink place={{ to: "/welcome" }} icon={<Flag />}>
              {t("Get started")}
            </NavLink>
          )}
          <Go to={inbox}>
            <InboxCount />
          </Go>
          <Go to={tasks} />
          <Go to={issues} />
          <Go to={projects} />
          <Go to={schedules} />
        </div>
        <ConversationList />
      </div>
      <div className="flex flex-col gap-px pt-2">
        <Go to={fleet}>
          {Boolean(working) && (
            <span className="text-xs font-normal text-muted">{t("{n} working", { n: working! })}</span>
          )}
        </Go>
        <Go to={workers} />
        <Go to={usage} />
        <Go to={settings} />
      </div>
    </nav>
  );
}

/** Which of the bar's links a page belongs to, by the first part of its address. The rest are under More. */
const BAR_AREAS: Record<string, string> = {
  inbox: inbox.to,
  tasks: tasks.to,
  chat: "/chat",
  channels: "/chat",
  dm: "/chat",
  fleet: fleet.to,
  agents: fleet.to,
  roles: fleet.to,
};

function BarLink({
  to,
  label,
  icon: Icon,
  children,
}: {
  to: Destination["to"] | "/chat" | "/more";
  label: string;
  icon: LucideIcon;
  children?: ReactNode;
}) {
  const within = useLocation({ select: (it) => BAR_AREAS[it.pathname.split("/")[1]!] ?? "/more" }) === to;
  return (
    <Link
      to={to}
      className={clsx(
        "relative flex h-14 flex-1 flex-col items-center justify-center gap-1 text-xs font-medium",
        within ? "text-accent" : "text-muted",
      )}
    >
      <Icon className="size-5!" />
      {label}
      <span className="absolute start-1/2 top-1 ms-1">{children}</span>
    </Link>
  );
}

export function BottomBar() {
  const unread = useConversations().data?.filter((it) => it.unread > 0).length ?? 0;
  return (
    <nav aria-label={t("Main")} className="flex shrink-0 border-t bg-panel pb-[env(safe-area-inset-bottom)]">
      <BarLink to={inbox.to} label={inbox.label} icon={inbox.icon}>
        <InboxCount urgent />
      </BarLink>
      <BarLink to={tasks.to} label={tasks.label} icon={tasks.icon} />
      <BarLink to="/chat" label={t("Chat")} icon={MessagesSquare}>
        {unread > 0 && (
          <span
            role="img"
            aria-label={t("{n} unread", { n: unread })}
            className="ms-1 mt-1 block size-2 rounded-full bg-accent-fill"
          />
        )}
      </BarLink>
      <BarLink to={fleet.to} label={fleet.label} icon={fleet.icon} />
      <BarLink to="/more" label={t("More")} icon={Ellipsis} />
    </nav>
  );
}

export function MorePage() {
  return (
    <>
      <Header title={t("More")} />
      <div className="overflow-y-auto p-2">
        <AccountMenu />
        <Shortcuts />
        <NavGroup title={useMe().organization}>
          {[issues, projects, schedules, workers, usage, settings].map((it) => (
            <Go key={it.to} to={it} />
          ))}
        </NavGroup>
      </div>
    </>
  );
}
