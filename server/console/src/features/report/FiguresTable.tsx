// How each agent, or each model, did in the report's period.
import type { ReportFigures } from "@/api/types";
import { formatReportedCost } from "@/features/spending/formatCost";
import { t } from "@/i18n";
import { formatDollars } from "@/i18n/format";
import { ActorLabel } from "@/ui/actors";
import { Section } from "@/ui/layout";
import { Unlisted } from "./reportLists";

function formatCostPerMergedTask({ merged, cost_per_merged_task_usd: cost }: ReportFigures) {
  if (merged === 0) return "–";
  return cost === null ? t("Unknown") : formatDollars(cost);
}

const COLUMNS: [string, (figures: ReportFigures) => string | number][] = [
  [t("Completed"), (figures) => figures.completed],
  [t("Merged"), (figures) => figures.merged],
  [
    t("Passed first attempt"),
    ({ first_attempt_passes: passes, first_attempts: total }) =>
      total === 0 ? "–" : t("{passes} of {total}", { passes, total }),
  ],
  [t("Failed attempts"), (figures) => figures.failed_attempts],
  [t("Rejections"), (figures) => figures.rejections],
  [t("Cost"), (figures) => formatReportedCost(figures.usage)],
  [t("Per merged task"), formatCostPerMergedTask],
];

interface FiguresTableProps {
  of: "agent" | "model";
  rows: ReportFigures[];
  total: number;
  onShowMore?: () => void;
}

export function FiguresTable({ of, rows, ...unlisted }: FiguresTableProps) {
  if (rows.length === 0) return null;
  const renderName = (name: string | null) => {
    if (name === null) return <span className="text-muted">{t("Not reported")}</span>;
    return of === "agent" ? <ActorLabel name={name} /> : name;
  };
  return (
    <Section title={of === "agent" ? t("Agents") : t("Models")}>
      <div tabIndex={0} className="card overflow-x-auto">
        <table className="w-full whitespace-nowrap [&_:is(td,th)]:h-9 [&_:is(td,th)]:px-3">
          <thead className="text-xs text-muted [&_th]:font-medium">
            <tr>
              <th className="w-full text-start">{of === "agent" ? t("Agent") : t("Model")}</th>
              {COLUMNS.map(([label]) => (
                <th key={label} className="text-end">
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody className="tabular-nums">
            {rows.map((figures) => (
              <tr key={figures.name} className="border-t">
                <td>
                  <span className="flex font-medium">{renderName(figures.name)}</span>
                </td>
                {COLUMNS.map(([label, value]) => (
                  <td key={label} className="text-end text-soft">
                    {value(figures)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Unlisted {...unlisted} listed={rows.length} />
    </Section>
  );
}
