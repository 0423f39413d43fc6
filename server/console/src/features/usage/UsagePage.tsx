// Tokens and cost over time, and what bounds them.
import { CircleCheckBig } from "lucide-react";
import { useRead } from "@/api/cache";
import type { UsageGrouping } from "@/api/types";
import { useProjectChoices } from "@/features/tasks/parts";
import { t } from "@/i18n";
import { useParameters } from "@/lib/useParameters";
import { Filters } from "@/ui/Filters";
import { Column, Header, Segments } from "@/ui/layout";
import { useNow } from "@/ui/marks";
import { useActorChoices } from "@/ui/people";
import { Picker } from "@/ui/Picker";
import { Loaded } from "@/ui/states";
import { Budgets } from "./Budgets";
import { PauseButton, ProviderPauses } from "./pauses";
import { GROUPINGS, Report } from "./Report";
import { startOf, type Span } from "./series";

const days = (n: number) => ({
  value: `${n}d`,
  label: t("Last {n} days", { n }),
  interval: "day" as const,
  steps: n,
});
const USUAL_SPAN = days(30);
const SPANS: (Span & { value: string; label: string })[] = [
  { value: "24h", label: t("Last 24 hours"), interval: "hour", steps: 24 },
  days(7),
  USUAL_SPAN,
  days(90),
];

/** What a group is made of. */
const INSIDE: Partial<Record<UsageGrouping, UsageGrouping>> = { agent: "task", project: "task", task: "run" };

export function UsagePage() {
  const [asked, set] = useParameters<"span" | "by" | "metric" | "agent" | "project" | "task">();
  const { agent, project, task } = asked;
  const span = SPANS.find((it) => it.value === asked.span) ?? USUAL_SPAN;
  const groupings = Object.keys(GROUPINGS) as UsageGrouping[];
  const by = groupings.find((it) => it === asked.by) ?? "agent";
  const metric = asked.metric === "cost" ? "cost" : "tokens";

  const utc_offset_minutes = -new Date().getTimezoneOffset();
  const from = useNow((now) => new Date(startOf(span, now, utc_offset_minutes)).toISOString());
  const usage = useRead("GET /usage", { from, by, interval: span.interval, utc_offset_minutes, agent, project, task });
  const inside = INSIDE[by];
  const open = inside && ((name: string) => set({ [by]: name, by: inside }, false));

  const filters = [
    { name: "agent", label: t("Agent"), choices: useActorChoices((it) => it.kind === "agent") },
    { name: "project", label: t("Project"), choices: useProjectChoices() },
  ];
  if (task) {
    const icon = <CircleCheckBig className="text-muted" />;
    filters.push({ name: "task", label: t("Task"), choices: [{ value: task, label: task, icon }] });
  }
  return (
    <>
      <Header title={t("Usage")}>
        <PauseButton />
      </Header>
      <Filters filters={filters}>
        <Segments
          label={t("Measure")}
          value={metric}
          onChange={(next) => set({ metric: next })}
          segments={[
            { value: "tokens", label: t("Tokens") },
            { value: "cost", label: t("Cost") },
          ]}
        />
        <Picker look="chip" label={t("Time")} choices={SPANS} value={span.value} onPick={(it) => set({ span: it })} />
        <Picker
          look="chip"
          label={t("Grouping")}
          choices={groupings.map((value) => ({
            value,
            label: t("By {what}", { what: GROUPINGS[value].toLowerCase() }),
          }))}
          value={by}
          onPick={(it) => set({ by: it })}
        />
      </Filters>
      <Column wide>
        <ProviderPauses />
        <Loaded query={usage}>{(report) => <Report {...{ report, span, by, metric, open }} />}</Loaded>
        <Budgets />
      </Column>
    </>
  );
}
