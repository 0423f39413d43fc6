// The sidebar, and the More page that replaces it on phones.
import { useLocation } from "@tanstack/react-router";
import clsx from "clsx";
import { Flag, Search, SquarePen } from "lucide-react";
import type { ReactNode } from "react";
import { useAgents, useInboxItems, useMe } from "@/api/sharedQueries";
import { ConversationList } from "@/features/conversations/ConversationList";
import { useOnboardingProgress } from "@/features/onboarding/WelcomePage";
import { NewTaskDialog } from "@/features/tasks/NewTaskDialog";
import { t } from "@/i18n";
import { modifierKeyLabel } from "@/lib/browser";
import { openDialog } from "@/ui/dialog";
import { CountBadge, ShortcutKey } from "@/ui/indicators";
import { PageHeader } from "@/ui/layout";
import { NAV_ROW_CLASSES, NavGroup, NavLink } from "@/ui/NavLink";
import { AccountMenu } from "./AccountMenu";
import { CommandPalette } from "./CommandPalette";
import { MAIN_PAGES, type MainPage } from "./mainPages";

const { inbox, report, tasks, issues, projects, schedules, fleet, workers, usage, settings } =
  MAIN_PAGES;

/**
 * Maps the first path segment of a page with no sidebar link to the link that should be
 * highlighted.
 */
const SIDEBAR_LINK_BY_SEGMENT: Record<string, string> = {
  agents: fleet.to,
  roles: fleet.to,
  triggers: schedules.to,
};

function PageLink({
  page: { to: page, label, icon: Icon },
  children,
}: {
  page: MainPage;
  children?: ReactNode;
}) {
  const active = useLocation({
    select: (location) => SIDEBAR_LINK_BY_SEGMENT[location.pathname.split("/")[1] ?? ""] === page,
  });
  return (
    <NavLink link={{ to: page }} icon={<Icon />} active={active}>
      <span className="flex-1">{label}</span>
      {children}
    </NavLink>
  );
}

function QuickActions() {
  const buttonClasses = clsx(NAV_ROW_CLASSES, "font-[450] text-soft");
  return (
    <>
      <button
        type="button"
        className={buttonClasses}
        aria-keyshortcuts="Control+K Meta+K"
        onClick={() => openDialog(<CommandPalette />)}
      >
        <Search />
        <span className="flex-1">{t("Search")}</span>
        <ShortcutKey>{modifierKeyLabel}K</ShortcutKey>
      </button>
      <button
        type="button"
        className={buttonClasses}
        aria-keyshortcuts="C"
        onClick={() => openDialog(<NewTaskDialog />)}
      >
        <SquarePen />
        <span className="flex-1">{t("New task")}</span>
        <ShortcutKey>C</ShortcutKey>
      </button>
    </>
  );
}

export function InboxCount({ urgent }: { urgent?: boolean }) {
  const count = useInboxItems().data?.length ?? 0;
  return (
    <CountBadge
      count={count}
      urgent={urgent}
      label={t("{n} item needs attention|{n} items need attention", { n: count })}
    />
  );
}

export function Sidebar() {
  const steps = useOnboardingProgress();
  const busyAgents = useAgents().data?.filter((agent) => agent.availability === "busy").length;
  return (
    <nav aria-label={t("Main")} className="flex w-64 shrink-0 flex-col px-2.5 pt-4 pb-2">
      <AccountMenu />
      <div className="mt-2 flex flex-col gap-px">
        <QuickActions />
      </div>
      <div className="-mx-2.5 mt-3 min-h-0 flex-1 overflow-y-auto px-2.5">
        <div className="flex flex-col gap-px">
          {steps && !steps.task && (
            <NavLink link={{ to: "/welcome" }} icon={<Flag />}>
              {t("Get started")}
            </NavLink>
          )}
          <PageLink page={inbox}>
            <InboxCount />
          </PageLink>
          <PageLink page={report} />
          <PageLink page={tasks} />
          <PageLink page={issues} />
          <PageLink page={projects} />
          <PageLink page={schedules} />
        </div>
        <ConversationList />
      </div>
      <div className="flex flex-col gap-px pt-2">
        <PageLink page={fleet}>
          {Boolean(busyAgents) && (
            <span className="text-xs font-normal text-muted">
              {t("{n} working", { n: busyAgents! })}
            </span>
          )}
        </PageLink>
        <PageLink page={workers} />
        <PageLink page={usage} />
        <PageLink page={settings} />
      </div>
    </nav>
  );
}

export function MorePage() {
  return (
    <>
      <PageHeader title={t("More")} />
      <div className="overflow-y-auto p-2">
        <AccountMenu />
        <QuickActions />
        <NavGroup title={useMe().organization}>
          {[report, issues, projects, schedules, workers, usage, settings].map((page) => (
            <PageLink key={page.to} page={page} />
          ))}
        </NavGroup>
      </div>
    </>
  );
}
