// The label, icon and color of each kind of inbox item.
import {
  AtSign,
  Ban,
  BellOff,
  CalendarX,
  CircleAlert,
  CirclePause,
  DatabaseBackup,
  Eye,
  EyeOff,
  Gauge,
  GitBranch,
  HardDrive,
  KeyRound,
  MessageCircleQuestionMark,
  Repeat,
  ServerOff,
  ShieldQuestionMark,
  UsersRound,
  VolumeOff,
  Wallet,
  type LucideIcon,
} from "lucide-react";
import type { Attention, AttentionKind } from "@/api/types";
import { t } from "@/i18n";
import type { Tone } from "@/ui/indicators";

interface InboxKindStyle {
  label: string;
  icon: LucideIcon;
  tone: Tone;
}

export const INBOX_KIND_STYLES: Partial<Record<AttentionKind, InboxKindStyle>> = {
  question: { label: t("Question"), icon: MessageCircleQuestionMark, tone: "warn" },
  approval: { label: t("Approval"), icon: ShieldQuestionMark, tone: "warn" },
  blocked_task: { label: t("Blocked"), icon: Ban, tone: "bad" },
  review: { label: t("Review"), icon: Eye, tone: "good" },
  failed_agent: { label: t("Agent failed"), icon: CircleAlert, tone: "bad" },
  silent_run: { label: t("Silent run"), icon: VolumeOff, tone: "warn" },
  silent_job: { label: t("Silent job"), icon: VolumeOff, tone: "warn" },
  lost_worker: { label: t("Worker lost"), icon: ServerOff, tone: "bad" },
  failed_review: { label: t("Review failed"), icon: EyeOff, tone: "bad" },
  spent_chain: { label: t("Agents paused"), icon: Repeat, tone: "warn" },
  mention: { label: t("Mention"), icon: AtSign, tone: "accent" },
  budget_warning: { label: t("Budget almost exhausted"), icon: Wallet, tone: "warn" },
  budget_spent: { label: t("Budget exhausted"), icon: Wallet, tone: "bad" },
  paused: { label: t("All agents paused"), icon: CirclePause, tone: "warn" },
  login: { label: t("Login needed"), icon: KeyRound, tone: "bad" },
  provider_limit: { label: t("Provider limit"), icon: Gauge, tone: "warn" },
  failed_automation: { label: t("Automation failed"), icon: CalendarX, tone: "bad" },
  failed_destination: { label: t("Notifications failing"), icon: BellOff, tone: "bad" },
  team_problem: { label: t("Team needs attention"), icon: UsersRound, tone: "warn" },
  missing_capability: { label: t("Missing capability"), icon: CircleAlert, tone: "bad" },
  repository_unavailable: { label: t("Repository unavailable"), icon: GitBranch, tone: "bad" },
  low_disk: { label: t("Low disk space"), icon: HardDrive, tone: "bad" },
  excessive_output: { label: t("Too much output"), icon: Gauge, tone: "warn" },
  duplicate_worker: { label: t("Duplicate worker"), icon: ServerOff, tone: "bad" },
  damaged_database: { label: t("Database damaged"), icon: DatabaseBackup, tone: "bad" },
  damaged_blobs: { label: t("Stored files damaged"), icon: HardDrive, tone: "bad" },
  failed_backup: { label: t("Backup failed"), icon: DatabaseBackup, tone: "bad" },
};

export const inboxItemStyle = ({ kind }: Pick<Attention, "kind">): InboxKindStyle =>
  INBOX_KIND_STYLES[kind] ?? { label: t("Notice"), icon: CircleAlert, tone: "warn" };
