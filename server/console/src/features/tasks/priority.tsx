// The labels, icons and picker choices for priorities.
import clsx from "clsx";
import type { Priority } from "@/api/types";
import { t } from "@/i18n";
import type { Choice } from "@/ui/Picker";
import { KNOCKOUT_PROPS } from "./StateIcon";

const PRIORITIES: Record<Priority, { label: string; bars: number }> = {
  urgent: { label: t("Urgent"), bars: 3 },
  high: { label: t("High"), bars: 3 },
  normal: { label: t("Normal"), bars: 2 },
  low: { label: t("Low"), bars: 1 },
};

export function PriorityIcon({ priority }: { priority: Priority }) {
  const { label, bars } = PRIORITIES[priority];
  return (
    <svg
      role="img"
      aria-label={label}
      viewBox="0 0 16 16"
      fill="currentColor"
      className={clsx("size-4 shrink-0", priority === "urgent" ? "text-bad" : "text-muted")}
    >
      {priority === "urgent" ? (
        <>
          <rect x="2" y="2" width="12" height="12" rx="3" />
          <path
            d="M8 5v3.300M8 10.900v.1"
            strokeWidth="1.7"
            strokeLinecap="round"
            {...KNOCKOUT_PROPS}
          />
        </>
      ) : (
        [0, 1, 2].map((bar) => (
          <rect
            key={bar}
            x={2 + bar * 4.5}
            y={9 - bar * 3}
            width="3"
            height={4 + bar * 3}
            rx="1"
            opacity={bar < bars ? 1 : 0.3}
          />
        ))
      )}
    </svg>
  );
}

export const priorityChoices: Choice<Priority>[] = (Object.keys(PRIORITIES) as Priority[]).map(
  (value) => ({
    value,
    label: PRIORITIES[value].label,
    icon: (
      <span aria-hidden className="mx-0.5">
        <PriorityIcon priority={value} />
      </span>
    ),
  }),
);
