// The cost and token counts of an agent or a task.
import type { Usage } from "@/api/types";
import { t } from "@/i18n";
import { formatCompactNumber } from "@/i18n/format";
import { Property } from "@/ui/layout";
import { formatCost } from "./formatCost";

export function UsageSummary({ usage }: { usage: Usage }) {
  return (
    <>
      <dl className="tabular-nums">
        <Property label={t("Cost")}>{formatCost(usage)}</Property>
        {usage.input_tokens + usage.output_tokens > 0 && (
          <Property label={t("Tokens")}>
            {t("{input} in · {output} out", {
              input: formatCompactNumber(usage.input_tokens),
              output: formatCompactNumber(usage.output_tokens),
            })}
          </Property>
        )}
        {usage.cache_read_tokens + usage.cache_write_tokens > 0 && (
          <Property label={t("Cache")}>
            {t("{read} read · {written} written", {
              read: formatCompactNumber(usage.cache_read_tokens),
              written: formatCompactNumber(usage.cache_write_tokens),
            })}
          </Property>
        )}
      </dl>
      {usage.partial && (
        <p className="py-1.5 text-xs text-muted">{t("A CLI reported only part of its usage.")}</p>
      )}
    </>
  );
}
