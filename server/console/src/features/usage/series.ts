// Turns a usage report into what the chart draws: every step of the span, and a few named series.
import type { Usage, UsageInterval, UsageReport } from "@/api/types";

export type Metric = "tokens" | "cost";

export const totalTokens = (usage: Usage) =>
  usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens;

export const measure = (usage: Usage, metric: Metric) => (metric === "cost" ? usage.cost_usd : totalTokens(usage));

export interface Span {
  interval: UsageInterval;
  steps: number;
}

const STEP_MS: Record<UsageInterval, number> = { hour: 3_600_000, day: 86_400_000 };

/** Where a span begins whose last step holds `now`. Steps begin on the reader's hours and days. */
export function startOf({ interval, steps }: Span, now: number, minutesEast: number) {
  const [step, offset] = [STEP_MS[interval], minutesEast * 60_000];
  return (Math.floor((now + offset) / step) - steps + 1) * step - offset;
}

/** More colours than this cannot be told apart. The rest share the last series. */
const NAMED_SERIES = 5;

/** The largest first, and what has no name last. */
export const ranked = ({ groups }: Pick<UsageReport, "groups">, metric: Metric) =>
  groups.toSorted(
    (a, b) => Number(a.name === null) - Number(b.name === null) || measure(b.usage, metric) - measure(a.usage, metric),
  );

export interface Step {
  at: number;
  /** In the order of the series. */
  values: number[];
}

export function toSeries(report: Omit<UsageReport, "total" | "to">, span: Span, metric: Metric) {
  const groups = ranked(report, metric).map((it) => it.name);
  const names = groups.slice(0, NAMED_SERIES);
  if (groups.length > NAMED_SERIES && !names.includes(null)) names.push(null);

  const [from, length] = [Date.parse(report.from), STEP_MS[span.interval]];
  const steps = Array.from({ length: span.steps }, (_, n): Step => ({
    at: from + n * length,
    values: names.map(() => 0),
  }));
  for (const { at, name, usage } of report.series) {
    const values = steps[Math.floor((Date.parse(at) - from) / length)]?.values;
    const index = names.indexOf(names.includes(name) ? name : null);
    if (values) values[index] = (values[index] ?? 0) + measure(usage, metric);
  }
  return { names, steps };
}

export const colourOf = (name: string | null, rank: number) =>
  `var(--color-series-${name === null || rank >= NAMED_SERIES ? "rest" : rank + 1})`;
