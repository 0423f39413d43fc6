// Small inline things: chips, counts, keys and times.
import clsx from "clsx";
import type { ReactNode } from "react";
import { ago, duration, fullTime } from "@/i18n/format";
import { Store, useStore } from "@/lib/store";

export const TONES = {
  muted: "text-muted",
  accent: "text-accent",
  good: "text-good",
  warn: "text-warn",
  bad: "text-bad",
};
export type Tone = keyof typeof TONES;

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

export interface StatusLook {
  label: string;
  tone: Tone;
}

/** A state in a word, with a dot of its colour. */
export function Status({ label, tone }: { label: ReactNode; tone: Tone }) {
  return (
    <span className="inline-flex shrink-0 items-center gap-1.5 font-normal whitespace-nowrap text-soft">
      <span
        className={clsx(
          "size-2 rounded-full",
          TONES[tone],
          tone === "muted" ? "border-[1.5px] border-current" : "bg-current",
        )}
      />
      {label}
    </span>
  );
}

export function Count({ n, label, urgent }: { n: number; label: string; urgent?: boolean }) {
  if (n === 0) return null;
  const look = urgent ? "bg-bad-fill text-white" : "bg-active text-soft";
  return (
    <span
      role="img"
      aria-label={label}
      className={clsx(
        "grid h-4.5 min-w-4.5 place-items-center rounded-full px-1.5 text-xs font-medium tabular-nums",
        look,
      )}
    >
      {n > 99 ? "99+" : n}
    </span>
  );
}

/** How much of something is used. The figure stands beside it in words. */
export function Meter({ share, tone = "accent", className }: { share: number; tone?: Tone; className?: string }) {
  return (
    <span className={clsx("block h-1.5 overflow-hidden rounded-full bg-active", TONES[tone], className)}>
      <span className="block h-full bg-current" style={{ width: `${100 * Math.min(1, share)}%` }} />
    </span>
  );
}

export function Key({ children }: { children: ReactNode }) {
  return (
    <kbd aria-hidden className="rounded border border-edge px-1 font-sans text-xs font-normal text-muted max-md:hidden">
      {children}
    </kbd>
  );
}

const now = new Store(Date.now());
setInterval(() => document.hidden || now.set(Date.now()), 1000);

/** Something that follows from the time, kept current. */
export const useNow = <T extends string | number>(select: (now: number) => T) => useStore(now, select);

export function Ago({ at, className }: { at: string; className?: string }) {
  return (
    <time dateTime={at} title={fullTime(at)} className={clsx("shrink-0 whitespace-nowrap text-muted", className)}>
      {useNow((time) => ago(at, time))}
    </time>
  );
}

export function Elapsed({ since }: { since: string }) {
  return (
    <span className="shrink-0 whitespace-nowrap tabular-nums">
      {useNow((time) => duration(time - Date.parse(since)))}
    </span>
  );
}

export function Countdown({ to }: { to: string }) {
  return (
    <time dateTime={to} title={fullTime(to)} className="shrink-0 whitespace-nowrap tabular-nums">
      {useNow((time) => duration(Date.parse(to) - time))}
    </time>
  );
}
