// The Usage page: tokens and cost over time, budgets and pauses.
import { CircleCheckBig } from "lucide-react";
import { useApiQuery } from "@/api/cache";
import type { UsageGrouping } from "@/api/types";
import { useProjectChoices } from "@/features/projects/choices";
import { t } from "@/i18n";
import { useSearchParams } from "@/lib/useSearchParams";
import { useActorChoices } from "@/ui/actors";
import { Filters } from "@/ui/Filters";
import { Column, PageHeader, SegmentedControl } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { QueryResult } from "@/ui/states";
import { useNow } from "@/ui/time";
import { BudgetsSection } from "./BudgetsSection";
import { PauseButton, ProviderPauses } from "./pauses";
import { rangeStart, type TimeRange } from "./series";
import { GROUPING_LABELS, UsageReportView } from "./UsageReportView";

const lastDays = (n: number) => ({
  value: `${n}d`,
  label: t("Last {n} days", { n }),
  interval: "day" as const,
  bucketCount: n,
});
const DEFAULT_RANGE = lastDays(30);
const TIME_RANGES: (TimeRange & { value: string; label: string })[] = [
  { value: "24h", label: t("Last 24 hours"), interval: "hour", bucketCount: 24 },
  lastDays(7),
  DEFAULT_RANGE,
  lastDays(90),
];

/** The next finer grouping for each grouping. */
const DRILL_DOWN_GROUPINGS: Partial<Record<UsageGrouping, UsageGrouping>> = {
  agent: "task",
  project: "task",
  task: "run",
};

export function UsagePage() {
  const [params, setParams] = useSearchParams<
    "span" | "by" | "metric" | "agent" | "project" | "task"
  >();
  const { agent, project, task } = params;
  const range = TIME_RANGES.find((candidate) => candidate.value === params.span) ?? DEFAULT_RANGE;
  const groupings = Object.keys(GROUPING_LABELS) as UsageGrouping[];
  const by = groupings.find((grouping) => grouping === params.by) ?? "agent";
  const metric = params.metric === "cost" ? "cost" : "tokens";

  const utc_offset_minutes = -new Date().getTimezoneOffset();
  const from = useNow((now) => new Date(rangeStart(range, now, utc_offset_minutes)).toISOString());
  const usage = useApiQuery("GET /usage", {
    from,
    by,
    interval: range.interval,
    utc_offset_minutes,
    agent,
    project,
    task,
  });
  const finerGrouping = DRILL_DOWN_GROUPINGS[by];
  const onDrillDown =
    finerGrouping && ((name: string) => setParams({ [by]: name, by: finerGrouping }, false));

  const filters = [
    {
      name: "agent",
      label: t("Agent"),
      choices: useActorChoices((actor) => actor.kind === "agent"),
    },
    { name: "project", label: t("Project"), choices: useProjectChoices() },
  ];
  if (task) {
    const icon = <CircleCheckBig className="text-muted" />;
    filters.push({ name: "task", label: t("Task"), choices: [{ value: task, label: task, icon }] });
  }
  return (
    <>
      <PageHeader title={t("Usage")}>
        <PauseButton />
      </PageHeader>
      <Filters filters={filters}>
        <SegmentedControl
          label={t("Metric")}
          value={metric}
          onChange={(next) => setParams({ metric: next })}
          segments={[
            { value: "tokens", label: t("Tokens") },
            { value: "cost", label: t("Cost") },
          ]}
        />
        <Picker
          variant="chip"
          label={t("Time")}
          choices={TIME_RANGES}
          value={range.value}
          onPick={(value) => setParams({ span: value })}
        />
        <Picker
          variant="chip"
          label={t("Grouping")}
          choices={groupings.map((value) => ({
            value,
            label: t("By {grouping}", { grouping: GROUPING_LABELS[value].toLowerCase() }),
          }))}
          value={by}
          onPick={(value) => setParams({ by: value })}
        />
      </Filters>
      <Column wide>
        <ProviderPauses />
        <QueryResult query={usage}>
          {(report) => <UsageReportView {...{ report, range, by, metric, onDrillDown }} />}
        </QueryResult>
        <BudgetsSection />
      </Column>
    </>
  );
}
