// Times, durations and quantities, in the reader's language.
import { language, t } from ".";

const dates = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat(language, options);
  return (at: string) => format.format(new Date(at));
};

export const clock = dates({ timeStyle: "short" });
export const fullTime = dates({ dateStyle: "medium", timeStyle: "medium" });
export const date = dates({ dateStyle: "medium" });
export const shortDate = dates({ month: "short", day: "numeric" });
export const shortTime = dates({ month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
export const zonedTime = dates({
  weekday: "short",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
});
const longDate = dates({ dateStyle: "full" });

export const sameDay = (a: string | number, b: string | number) =>
  new Date(a).toDateString() === new Date(b).toDateString();

/** With the date, unless that is today's. */
export const clockOrDate = (at: string) => (sameDay(at, Date.now()) ? clock : shortTime)(at);

export function day(at: string) {
  if (sameDay(at, Date.now())) return t("Today");
  return sameDay(at, Date.now() - 86_400_000) ? t("Yesterday") : longDate(at);
}

export function ago(at: string, now: number) {
  const minutes = Math.floor((now - Date.parse(at)) / 60_000);
  if (minutes < 1) return t("just now");
  if (minutes < 60) return t("{n}m ago", { n: minutes });
  if (minutes < 24 * 60) return t("{n}h ago", { n: Math.floor(minutes / 60) });
  return minutes < 7 * 24 * 60 ? t("{n}d ago", { n: Math.floor(minutes / (24 * 60)) }) : shortDate(at);
}

export function duration(ms: number) {
  const s = Math.max(0, Math.floor(ms / 1000));
  if (s < 60) return t("{s}s", { s });
  if (s < 3600) return t("{m}m {s}s", { m: Math.floor(s / 60), s: s % 60 });
  return t("{h}h {m}m", { h: Math.floor(s / 3600), m: Math.floor(s / 60) % 60 });
}

export function preciseDuration(ms: number) {
  if (ms < 100) return t("{ms}ms", { ms: Math.max(1, ms) });
  return ms < 10_000 ? t("{s}s", { s: (ms / 1000).toFixed(1) }) : duration(ms);
}

export const compact = new Intl.NumberFormat(language, { notation: "compact", maximumFractionDigits: 1 }).format;
export const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" }).format;

export function bytes(size: number) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${Number((size / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
