import type { Usage } from "@/api/types";
import { t } from "@/i18n";
import { compact, dollars } from "@/i18n/format";
import { Property } from "@/ui/layout";
export function UsageFacts({ usage }: { usage: Usage }) {
  return (
    <>
      <dl className="tabular-nums">
        <Property label={t("Cost")}>{dollars(usage.cost_usd)}</Property>
        {usage.input_tokens + usage.output_tokens > 0 && (
          <Property label={t("Tokens")}>
            {t("{input} in · {output} out", {
              input: compact(usage.input_tokens),
              output: compact(usage.output_tokens),
            })}
          </Property>
        )}
        {usage.cache_read_tokens + usage.cache_write_tokens > 0 && (
          <Property label={t("Cache")}>
            {t("{read} read · {written} written", {
              read: compact(usage.cache_read_tokens),
              written: compact(usage.cache_write_tokens),
            })}
          </Property>
        )}
      </dl>
      {usage.partial && <p className="py-1.5 text-xs text-muted">{t("A CLI reported only part of what it used.")}</p>}
    </>
  );
}
