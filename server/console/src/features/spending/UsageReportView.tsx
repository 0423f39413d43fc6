// The usage report for a time range: totals, a chart, and a row per agent, project, model, task or
// run.
import { ChartColumn } from "lucide-react";
import type { UsageGrouping, UsageReport } from "@/api/types";
import { t } from "@/i18n";
import { formatCompactNumber, formatDollars, formatShortDate, formatTime } from "@/i18n/format";
import { lazyModule } from "@/lib/lazyModule";
import { EmptyState } from "@/ui/states";
import { formatCost } from "./formatCost";
import {
  metricValue,
  rankGroups,
  seriesColor,
  toSeries,
  totalTokens,
  type Metric,
  type TimeRange,
} from "./series";

const chartModule = lazyModule(() => import("./UsageChart"));

export const GROUPING_LABELS: Record<UsageGrouping, string> = {
  agent: t("Agent"),
  project: t("Project"),
  model: t("Model"),
  task: t("Task"),
  run: t("Run"),
};

interface UsageReportProps {
  report: UsageReport;
  range: TimeRange;
  by: UsageGrouping;
  metric: Metric;
  /** Shows the breakdown of one group. Undefined if the grouping has no finer level. */
  onDrillDown?: (name: string) => void;
}

function Totals({ report: { total } }: UsageReportProps) {
  const figures = [
    [t("Cost"), formatCost(total)],
    [t("Input tokens"), formatCompactNumber(total.input_tokens)],
    [t("Output tokens"), formatCompactNumber(total.output_tokens)],
    [t("Cached tokens"), formatCompactNumber(total.cache_read_tokens + total.cache_write_tokens)],
  ];
  return (
    <dl className="grid grid-cols-2 gap-4 p-4 md:grid-cols-4">
      {figures.map(([label, value]) => (
        <div key={label}>
          <dt className="text-xs text-muted">{label}</dt>
          <dd className="text-xl font-semibold tracking-tight tabular-nums">{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function GroupTable({ report, by, metric, onDrillDown }: UsageReportProps) {
  const total = metricValue(report.total, metric);
  return (
    <table className="w-full table-fixed whitespace-nowrap [&_:is(td,th)]:h-9 [&_:is(td,th)]:px-4 [&_tr]:border-t">
      <thead className="text-xs text-muted [&_th]:font-medium">
        <tr>
          <th className="text-start">{GROUPING_LABELS[by]}</th>
          <th className="w-48 text-start max-md:hidden">{t("Share")}</th>
          <th className="w-22 text-end">{t("Tokens")}</th>
          <th className="w-36 text-end">{t("Cost")}</th>
        </tr>
      </thead>
      <tbody className="tabular-nums">
        {rankGroups(report, metric).map(({ name, usage }, rank) => {
          const share = total && (100 * metricValue(usage, metric)) / total;
          const background = seriesColor(name, rank);
          return (
            <tr key={name} className="hover:bg-hover">
              <td>
                <span className="flex items-center gap-2.5 font-medium">
                  <span className="size-2.5 shrink-0 rounded-xs" style={{ background }} />
                  {name !== null && onDrillDown ? (
                    <button
                      type="button"
                      className="h-7 truncate hover:underline"
                      onClick={() => onDrillDown(name)}
                    >
                      {name}
                    </button>
                  ) : (
                    <span className="truncate">{name ?? t("Other")}</span>
                  )}
                </span>
              </td>
              <td className="max-md:hidden">
                <span className="flex items-center gap-2.5 text-xs text-muted">
                  <span className="h-1.5 flex-1 overflow-hidden rounded-full bg-active">
                    <span className="block h-full" style={{ width: `${share}%`, background }} />
                  </span>
                  <span className="w-9 text-end">{Math.round(share)}%</span>
                </span>
              </td>
              <td className="text-end text-soft">{formatCompactNumber(totalTokens(usage))}</td>
              <td className="text-end text-soft">{formatCost(usage)}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

export function UsageReportView(props: UsageReportProps) {
  const { report, range, metric } = props;
  const hasUsage = report.groups.length > 0;
  const UsageChart = chartModule.use(hasUsage)?.UsageChart;
  if (!hasUsage) {
    return (
      <EmptyState icon={ChartColumn} title={t("No usage in this period")}>
        {t("Tokens and cost appear here as agent CLIs report them.")}
      </EmptyState>
    );
  }
  const formatBucketTime = (at: number) =>
    (range.interval === "hour" ? formatTime : formatShortDate)(new Date(at).toISOString());
  return (
    <section aria-label={t("Usage")} className="card">
      <Totals {...props} />
      <div className="h-60 px-3 pb-3">
        {UsageChart && (
          <UsageChart
            {...toSeries(report, range, metric)}
            formatTime={formatBucketTime}
            formatValue={metric === "cost" ? formatDollars : formatCompactNumber}
          />
        )}
      </div>
      <GroupTable {...props} />
      {report.total.partial && (
        <p className="border-t px-4 py-2 text-xs text-muted">
          {t("A CLI reported only part of its usage.")}
        </p>
      )}
    </section>
  );
}
