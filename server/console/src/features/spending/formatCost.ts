// Formats a cost that the CLIs may have reported only in part, or not at all.
import type { Usage } from "@/api/types";
import { t } from "@/i18n";
import { formatDollars } from "@/i18n/format";
import { totalTokens } from "./series";

export function formatCost({ cost_usd, unpriced_tokens }: Usage) {
  const amount = formatDollars(cost_usd);
  if (!unpriced_tokens) return amount;
  return cost_usd > 0 ? t("{amount} or more", { amount }) : t("Unknown");
}

/** For work that has been done. If its runs reported no usage, it was not necessarily free. */
export const formatReportedCost = (usage: Usage) =>
  totalTokens(usage) > 0 || usage.cost_usd > 0 ? formatCost(usage) : t("Unknown");
