// The form fields and labels of a model and its effort.
import type { Effort } from "@/api/types";
import { t } from "@/i18n";
import { Select, TextField } from "@/ui/form";

const EFFORT_LABELS: Record<Effort, string> = {
  low: t("[effort]Low"),
  medium: t("[effort]Medium"),
  high: t("[effort]High"),
  xhigh: t("[effort]Extra high"),
  max: t("[effort]Maximum"),
};

/** A CLI may report a level that Belay does not offer. */
export const effortLabel = (effort: string) =>
  (EFFORT_LABELS as Record<string, string>)[effort] ?? effort;

export interface ModelSettings {
  model?: string | null;
  effort?: string | null;
}

/** Such as "opus · Effort: High". Empty if neither is set. */
export const describeModel = ({ model, effort }: ModelSettings) =>
  [model, effort && t("Effort: {level}", { level: effortLabel(effort) })]
    .filter(Boolean)
    .join(" · ");

/** The fields `model` and `effort`. `emptyLabel` says what applies if one is left empty. */
export function ModelFields({
  initial,
  emptyLabel = t("CLI default"),
}: {
  initial?: ModelSettings | null;
  emptyLabel?: string;
}) {
  return (
    <>
      <TextField
        name="model"
        label={t("Model")}
        placeholder={emptyLabel}
        defaultValue={initial?.model ?? ""}
      />
      <Select
        name="effort"
        label={t("Effort")}
        options={{ "": emptyLabel, ...EFFORT_LABELS }}
        defaultValue={initial?.effort ?? ""}
      />
    </>
  );
}

export function TaskModelFields({ initial }: { initial?: ModelSettings | null }) {
  return (
    <div className="grid gap-4 md:grid-cols-2">
      <ModelFields initial={initial} emptyLabel={t("Same as the agent")} />
    </div>
  );
}
