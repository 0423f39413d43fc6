// Small inline indicators: chips, statuses, counts, meters and keys.
import clsx from "clsx";
import type { ReactNode } from "react";

export const TONE_CLASSES = {
  muted: "text-muted",
  accent: "text-accent",
  good: "text-good",
  warn: "text-warn",
  bad: "text-bad",
};
export type Tone = keyof typeof TONE_CLASSES;

export function Chip({ children, className }: { children: ReactNode; className?: string }) {
  return (
    <span
      className={clsx(
        "inline-flex h-5 max-w-40 shrink-0 items-center gap-1 rounded-full border border-edge px-2 text-xs font-normal text-soft",
        className,
      )}
    >
      <span className="truncate">{children}</span>
    </span>
  );
}

export interface StatusStyle {
  label: string;
  tone: Tone;
}

/** A status label with a colored dot. */
export function Status({ label, tone }: { label: ReactNode; tone: Tone }) {
  return (
    <span className="inline-flex shrink-0 items-center gap-1.5 font-normal whitespace-nowrap text-soft">
      <span
        className={clsx(
          "size-2 rounded-full",
          TONE_CLASSES[tone],
          tone === "muted" ? "border-[1.5px] border-current" : "bg-current",
        )}
      />
      {label}
    </span>
  );
}

export function CountBadge({
  count,
  label,
  urgent,
}: {
  count: number;
  label: string;
  urgent?: boolean;
}) {
  if (count === 0) return null;
  const classes = urgent ? "bg-bad-fill text-white" : "bg-active text-soft";
  return (
    <span
      role="img"
      aria-label={label}
      className={clsx(
        "grid h-4.5 min-w-4.5 place-items-center rounded-full px-1.5 text-xs font-medium tabular-nums",
        classes,
      )}
    >
      {count > 99 ? "99+" : count}
    </span>
  );
}

/** A usage bar. Callers show the number as text beside it. */
export function Meter({
  fraction,
  tone = "accent",
  className,
}: {
  fraction: number;
  tone?: Tone;
  className?: string;
}) {
  return (
    <span
      className={clsx(
        "block h-1.5 overflow-hidden rounded-full bg-active",
        TONE_CLASSES[tone],
        className,
      )}
    >
      <span
        className="block h-full bg-current"
        style={{ width: `${100 * Math.min(1, fraction)}%` }}
      />
    </span>
  );
}

export function ShortcutKey({ children }: { children: ReactNode }) {
  return (
    <kbd
      aria-hidden
      className="rounded border border-edge px-1 font-sans text-xs font-normal text-muted max-md:hidden"
    >
      {children}
    </kbd>
  );
}
