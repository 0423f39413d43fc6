// Converts a usage report to chart data: one bucket per interval, and a few named series.
import type { Usage, UsageInterval, UsageReport } from "@/api/types";

export type Metric = "tokens" | "cost";

export const totalTokens = (usage: Usage) =>
  usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens;

export const metricValue = (usage: Usage, metric: Metric) =>
  metric === "cost" ? usage.cost_usd : totalTokens(usage);

export interface TimeRange {
  interval: UsageInterval;
  bucketCount: number;
}

const BUCKET_MS: Record<UsageInterval, number> = { hour: 3_600_000, day: 86_400_000 };

/**
 * Returns the start of the range whose last bucket contains `now`. Buckets align with local hours
 * and days.
 */
export function rangeStart(
  { interval, bucketCount }: TimeRange,
  now: number,
  utcOffsetMinutes: number,
) {
  const bucketMs = BUCKET_MS[interval];
  const offset = utcOffsetMinutes * 60_000;
  return (Math.floor((now + offset) / bucketMs) - bucketCount + 1) * bucketMs - offset;
}

/** More colors than this are hard to tell apart, so the remaining groups share the last series. */
const MAX_NAMED_SERIES = 5;

/** Sorts groups by descending usage, with the unnamed group last. */
export const rankGroups = ({ groups }: Pick<UsageReport, "groups">, metric: Metric) =>
  groups.toSorted(
    (a, b) =>
      Number(a.name === null) - Number(b.name === null) ||
      metricValue(b.usage, metric) - metricValue(a.usage, metric),
  );

export interface Bucket {
  at: number;
  /** One value per series, in series order. */
  values: number[];
}

export function toSeries(
  report: Omit<UsageReport, "total" | "to">,
  range: TimeRange,
  metric: Metric,
) {
  const groups = rankGroups(report, metric).map((group) => group.name);
  const names = groups.slice(0, MAX_NAMED_SERIES);
  if (groups.length > MAX_NAMED_SERIES && !names.includes(null)) names.push(null);

  const from = Date.parse(report.from);
  const bucketMs = BUCKET_MS[range.interval];
  const buckets = Array.from({ length: range.bucketCount }, (_, n): Bucket => ({
    at: from + n * bucketMs,
    values: names.map(() => 0),
  }));
  for (const { at, name, usage } of report.series) {
    const values = buckets[Math.floor((Date.parse(at) - from) / bucketMs)]?.values;
    const index = names.indexOf(names.includes(name) ? name : null);
    if (values) values[index] = (values[index] ?? 0) + metricValue(usage, metric);
  }
  return { names, buckets };
}

export const seriesColor = (name: string | null, rank: number) =>
  `var(--color-series-${name === null || rank >= MAX_NAMED_SERIES ? "rest" : rank + 1})`;
