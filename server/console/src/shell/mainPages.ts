// The console's main pages, for the sidebar, the phone's bottom bar and the command palette.
import {
  Bot,
  Box,
  CalendarClock,
  ChartColumn,
  CircleCheckBig,
  CircleDot,
  Inbox,
  Newspaper,
  Server,
  Settings,
} from "lucide-react";
import { t } from "@/i18n";

/** Pressing G and then `key` opens the page. */
export const MAIN_PAGES = {
  inbox: { to: "/inbox", label: t("Inbox"), icon: Inbox, key: "i" },
  report: { to: "/report", label: t("Report"), icon: Newspaper, key: "r" },
  tasks: { to: "/tasks", label: t("Tasks"), icon: CircleCheckBig, key: "t" },
  issues: { to: "/issues", label: t("Issues"), icon: CircleDot, key: "u" },
  projects: { to: "/projects", label: t("Projects"), icon: Box, key: "p" },
  schedules: { to: "/schedules", label: t("Schedules"), icon: CalendarClock, key: "h" },
  fleet: { to: "/fleet", label: t("Fleet"), icon: Bot, key: "f" },
  workers: { to: "/workers", label: t("Workers"), icon: Server, key: "w" },
  usage: { to: "/usage", label: t("Usage"), icon: ChartColumn, key: "b" },
  settings: { to: "/settings", label: t("Settings"), icon: Settings, key: "s" },
} as const;

export type MainPage = (typeof MAIN_PAGES)[keyof typeof MAIN_PAGES];
