// A live, one-line summary of what an agent is doing.
import { LoaderCircle } from "lucide-react";
import { useLiveStep } from "@/api/liveUpdates";
import type { Step } from "@/api/types";
import { t } from "@/i18n";

export function StepLine({ step: fetchedStep }: { step: Step }) {
  const { tool, text } = useLiveStep(fetchedStep);
  return (
    <span className="flex min-w-0 items-center gap-1.5 text-xs text-muted">
      <LoaderCircle className="size-3.5! animate-spin text-accent" />
      {(tool || !text) && (
        <span className="shrink-0 font-medium text-soft">{tool ?? t("Working")}</span>
      )}
      <span className={tool ? "truncate font-mono" : "truncate"}>{text}</span>
    </span>
  );
}
