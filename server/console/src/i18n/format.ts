// Formats times, durations and quantities in the user's language.
import { language, t } from "./index";

export const LOCAL_TIME_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

const dateFormatter = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat(language, options);
  return (at: string) => format.format(new Date(at));
};

export const formatTime = dateFormatter({ timeStyle: "short" });
export const formatDateTime = dateFormatter({ dateStyle: "medium", timeStyle: "medium" });
export const formatDate = dateFormatter({ dateStyle: "medium" });
export const formatShortDate = dateFormatter({ month: "short", day: "numeric" });
export const formatShortDateTime = dateFormatter({
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
export const formatZonedDateTime = dateFormatter({
  weekday: "short",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
});
const formatLongDate = dateFormatter({ dateStyle: "full" });

export const isSameDay = (a: string | number, b: string | number) =>
  new Date(a).toDateString() === new Date(b).toDateString();

/** Includes the date unless it is today. */
export const formatTimeOrDateTime = (at: string) =>
  (isSameDay(at, Date.now()) ? formatTime : formatShortDateTime)(at);

export function formatDayHeading(at: string) {
  if (isSameDay(at, Date.now())) return t("Today");
  return isSameDay(at, Date.now() - 86_400_000) ? t("Yesterday") : formatLongDate(at);
}

export function formatRelativeTime(at: string, now: number) {
  const minutes = Math.floor((now - Date.parse(at)) / 60_000);
  if (minutes < 1) return t("just now");
  if (minutes < 60) return t("{n}m ago", { n: minutes });
  if (minutes < 24 * 60) return t("{n}h ago", { n: Math.floor(minutes / 60) });
  return minutes < 7 * 24 * 60
    ? t("{n}d ago", { n: Math.floor(minutes / (24 * 60)) })
    : formatShortDate(at);
}

export function formatDuration(ms: number) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return t("{s}s", { s: seconds });
  if (seconds < 3600) return t("{m}m {s}s", { m: Math.floor(seconds / 60), s: seconds % 60 });
  return t("{h}h {m}m", { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60 });
}

export function formatPreciseDuration(ms: number) {
  if (ms < 100) return t("{ms}ms", { ms: Math.max(1, ms) });
  return ms < 10_000 ? t("{s}s", { s: (ms / 1000).toFixed(1) }) : formatDuration(ms);
}

export const formatCompactNumber = new Intl.NumberFormat(language, {
  notation: "compact",
  maximumFractionDigits: 1,
}).format;
export const formatDollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" })
  .format;

export function formatBytes(size: number) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
