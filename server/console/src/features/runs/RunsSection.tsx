// A task's runs: who ran, why each run ended, and what it used.
import { useFullList } from "@/api/cache";
import type { TaskRun } from "@/api/types";
import { describeModel, effortLabel } from "@/features/agents/modelFields";
import { t } from "@/i18n";
import { formatBytes, formatPreciseDuration } from "@/i18n/format";
import { DetailsSection } from "@/ui/layout";
import { RelativeTime } from "@/ui/time";

function describeResources({ sandboxed, peak_memory_bytes, cpu_ms }: TaskRun) {
  return [
    sandboxed && t("Sandbox"),
    peak_memory_bytes !== null && t("{size} peak memory", { size: formatBytes(peak_memory_bytes) }),
    cpu_ms !== null && t("{time} CPU", { time: formatPreciseDuration(cpu_ms) }),
  ]
    .filter(Boolean)
    .join(" · ");
}

export function RunsSection({ task }: { task: string }) {
  const runs = useFullList("GET /tasks/{task}/runs", { task }).data ?? [];
  if (runs.length === 0) return null;
  return (
    <DetailsSection title={t("[noun]Runs")}>
      <ol className="flex flex-col gap-2 text-xs">
        {runs.map((run) => (
          <li key={run.id}>
            <p className="flex justify-between gap-2">
              <span className="truncate font-medium">{run.agent}</span>
              <RelativeTime at={run.started_at} />
            </p>
            {run.reason && (
              <p lang="en" className="line-clamp-2 wrap-anywhere text-soft">
                {run.reason}
              </p>
            )}
            <p className="wrap-anywhere text-soft">{describeModel(run)}</p>
            {run.unapplied_effort && (
              <p className="text-warn">
                {t("Its CLI could not set the effort {level}.", {
                  level: effortLabel(run.unapplied_effort),
                })}
              </p>
            )}
            <p className="text-muted">{describeResources(run)}</p>
          </li>
        ))}
      </ol>
    </DetailsSection>
  );
}
