// A stacked bar chart of usage over time. The chart library is large, so this module is loaded on
// demand.
import { Bar, BarChart, CartesianGrid, Tooltip, XAxis, YAxis } from "recharts";
import { t } from "@/i18n";
import { seriesColor, type Bucket } from "./series";

interface UsageChartProps {
  names: (string | null)[];
  buckets: Bucket[];
  formatTime: (at: number) => string;
  formatValue: (value: number) => string;
}

function ChartTooltip({
  bucket,
  names,
  formatTime,
  formatValue,
}: Omit<UsageChartProps, "buckets"> & { bucket: Bucket | undefined }) {
  return (
    <div role="status" className="floating min-w-44 px-3 py-2 text-xs/5 empty:hidden">
      {bucket && (
        <>
          <p className="flex justify-between gap-6 font-medium">
            {formatTime(bucket.at)}
            <span className="tabular-nums">
              {formatValue(bucket.values.reduce((sum, value) => sum + value, 0))}
            </span>
          </p>
          {names.map(
            (name, rank) =>
              Boolean(bucket.values[rank]) && (
                <p key={name} className="flex items-center gap-2 text-soft">
                  <span
                    className="size-2 rounded-xs"
                    style={{ background: seriesColor(name, rank) }}
                  />
                  <span className="max-w-48 flex-1 truncate pe-4">{name ?? t("Other")}</span>
                  <span className="tabular-nums">{formatValue(bucket.values[rank] ?? 0)}</span>
                </p>
              ),
          )}
        </>
      )}
    </div>
  );
}

const AXIS_PROPS = {
  axisLine: false,
  tickLine: false,
  tick: { fill: "var(--color-muted)", fontSize: 12 },
};

export function UsageChart({ buckets, ...legend }: UsageChartProps) {
  return (
    <BarChart
      responsive
      width="100%"
      height="100%"
      data={buckets}
      aria-label={t("Usage over time")}
      margin={{ top: 8, right: 4, bottom: 0, left: 0 }}
      barCategoryGap="16%"
      maxBarSize={44}
    >
      <CartesianGrid vertical={false} stroke="var(--color-line)" />
      <XAxis dataKey="at" tickFormatter={legend.formatTime} minTickGap={32} {...AXIS_PROPS} />
      <YAxis width="auto" tickFormatter={legend.formatValue} {...AXIS_PROPS} />
      <Tooltip
        isAnimationActive={false}
        cursor={{ fill: "var(--color-hover)" }}
        content={({ label }) => (
          <ChartTooltip bucket={buckets.find((bucket) => bucket.at === label)} {...legend} />
        )}
      />
      {legend.names.map((name, rank) => (
        <Bar
          key={rank}
          stackId="all"
          dataKey={(bucket: Bucket) => bucket.values[rank]}
          fill={seriesColor(name, rank)}
          isAnimationActive={false}
        />
      ))}
    </BarChart>
  );
}
