// Time displays that update every second.
import clsx from "clsx";
import { formatDateTime, formatDuration, formatRelativeTime } from "@/i18n/format";
import { Store, useStore } from "@/lib/store";

const now = new Store(Date.now());
setInterval(() => document.hidden || now.set(Date.now()), 1000);

/** Returns a value derived from the current time, updated every second. */
export const useNow = <T extends string | number>(select: (now: number) => T) =>
  useStore(now, select);

export function RelativeTime({ at, className }: { at: string; className?: string }) {
  return (
    <time
      dateTime={at}
      title={formatDateTime(at)}
      className={clsx("shrink-0 whitespace-nowrap text-muted", className)}
    >
      {useNow((time) => formatRelativeTime(at, time))}
    </time>
  );
}

export function ElapsedTime({ since }: { since: string }) {
  return (
    <span className="shrink-0 whitespace-nowrap tabular-nums">
      {useNow((time) => formatDuration(time - Date.parse(since)))}
    </span>
  );
}

export function Countdown({ to }: { to: string }) {
  return (
    <time
      dateTime={to}
      title={formatDateTime(to)}
      className="shrink-0 whitespace-nowrap tabular-nums"
    >
      {useNow((time) => formatDuration(Date.parse(to) - time))}
    </time>
  );
}
