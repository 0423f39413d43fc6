// Labels for task states.
import type { TaskState } from "@/api/types";
import { t } from "@/i18n";
import type { StateStyle } from "./StateIcon";

/** In the order of the board's columns. */
export const TASK_STATE_STYLES: Record<TaskState, StateStyle> = {
  blocked: { label: t("Blocked"), tone: "bad", shape: "barred" },
  open: { label: t("[state]Open"), tone: "muted", shape: "empty" },
  running: { label: t("Running"), tone: "accent", shape: "half" },
  checking: { label: t("Checking"), tone: "accent", shape: "threeQuarters" },
  completed: { label: t("Completed"), tone: "good", shape: "check" },
  verified: { label: t("Verified"), tone: "good", shape: "filledCheck" },
  canceled: { label: t("Canceled"), tone: "muted", shape: "crossed" },
};
