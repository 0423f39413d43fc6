// Labels for issue states.
import type { IssueState } from "@/api/types";
import type { StateStyle } from "@/features/tasks/StateIcon";
import { t } from "@/i18n";

export const ISSUE_STATE_STYLES: Record<IssueState, StateStyle> = {
  open: { label: t("[state]Open"), tone: "muted", shape: "empty" },
  in_progress: { label: t("In progress"), tone: "accent", shape: "half" },
  resolved: { label: t("Resolved"), tone: "good", shape: "check" },
  closed: { label: t("Closed"), tone: "good", shape: "filledCheck" },
  withdrawn: { label: t("Withdrawn"), tone: "muted", shape: "crossed" },
};
