// The Report page: what needs the user, and what failed, merged and was completed in a period.
import { useApiQuery } from "@/api/cache";
import type { Report } from "@/api/types";
import { useProjectChoices } from "@/features/projects/choices";
import { formatReportedCost } from "@/features/spending/formatCost";
import { t } from "@/i18n";
import { formatShortDateTime } from "@/i18n/format";
import { useSearchParams } from "@/lib/useSearchParams";
import { Filters } from "@/ui/Filters";
import { Column, PageHeader } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { EmptyText, QueryResult } from "@/ui/states";
import { FiguresTable } from "./FiguresTable";
import { ItemRow, ReportList, TaskRow } from "./reportLists";

const PERIODS = [
  { value: "12h", label: t("Last 12 hours") },
  { value: "24h", label: t("Last 24 hours") },
  { value: "3d", label: t("Last {n} days", { n: 3 }) },
  { value: "7d", label: t("Last {n} days", { n: 7 }) },
  { value: "30d", label: t("Last {n} days", { n: 30 }) },
];

/** The server's limits on the length of each list. */
const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 1000;

function Totals({ report: { counts, usage } }: { report: Report }) {
  const figures = [
    [t("Needs you"), counts.needs_you],
    [t("Failed"), counts.failed],
    [t("Merged"), counts.merged],
    [t("Completed"), counts.completed],
    [t("Cost"), counts.agents > 0 ? formatReportedCost(usage) : "–"],
  ] as const;
  return (
    <dl className="card grid grid-cols-3 gap-4 p-4 md:grid-cols-5">
      {figures.map(([label, value]) => (
        <div key={label} className="max-md:last:col-span-2">
          <dt className="text-xs text-muted">{label}</dt>
          <dd className="text-xl font-semibold tracking-tight tabular-nums">{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function ReportView({ report, onShowMore }: { report: Report; onShowMore?: () => void }) {
  const { counts } = report;
  const taskLists = [
    ["failed", t("Failed")],
    ["merged", t("Merged")],
    ["completed", t("Completed")],
  ] as const;
  return (
    <>
      <Totals report={report} />
      {Object.values(counts).every((count) => count === 0) && (
        <EmptyText>{t("Nothing has finished in this period, and nothing needs you.")}</EmptyText>
      )}
      <ReportList title={t("Needs you")} total={counts.needs_you} onShowMore={onShowMore}>
        {report.needs_you.map((item) => (
          <ItemRow key={item.id} item={item} />
        ))}
      </ReportList>
      {taskLists.map(([list, title]) => (
        <ReportList key={list} title={title} total={counts[list]} onShowMore={onShowMore}>
          {report[list].map((task) => (
            <TaskRow key={task.key} task={task} />
          ))}
        </ReportList>
      ))}
      <FiguresTable of="agent" rows={report.agents} total={counts.agents} onShowMore={onShowMore} />
      <FiguresTable of="model" rows={report.models} total={counts.models} onShowMore={onShowMore} />
    </>
  );
}

export function ReportPage() {
  const [{ since = "24h", project, all }, setParams] = useSearchParams<
    "since" | "project" | "all"
  >();
  const limit = all ? MAX_LIMIT : DEFAULT_LIMIT;
  const query = useApiQuery("GET /report", { since, project, limit }, { keepPrevious: true });
  const filters = [{ name: "project", label: t("Project"), choices: useProjectChoices() }];
  // A notification links to the start of its own period.
  const otherPeriod =
    query.data && t("Since {time}", { time: formatShortDateTime(query.data.since) });
  const onShowMore = all ? undefined : () => setParams({ all: "true" });
  return (
    <>
      <PageHeader title={t("Report")} />
      <Filters filters={filters}>
        <Picker
          variant="chip"
          label={t("Time")}
          choices={PERIODS}
          value={since}
          placeholder={otherPeriod}
          onPick={(value) => setParams({ since: value })}
        />
      </Filters>
      <Column wide>
        <QueryResult query={query}>
          {(report) => <ReportView report={report} onShowMore={onShowMore} />}
        </QueryResult>
      </Column>
    </>
  );
}
