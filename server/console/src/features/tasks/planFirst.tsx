// The controls for a task's `plan_first`, which makes its agent wait for an approved plan.
import { mutateAndRefresh } from "@/api/cache";
import type { Task } from "@/api/types";
import { t } from "@/i18n";
import { Property } from "@/ui/layout";
import { Picker } from "@/ui/Picker";

interface PlanFirstPickerProps {
  value: boolean;
  onPick: (planFirst: boolean) => unknown;
  variant?: "chip";
  disabled?: boolean;
}

export function PlanFirstPicker({ value, onPick, ...rest }: PlanFirstPickerProps) {
  return (
    <Picker
      {...rest}
      label={t("Approach")}
      choices={[
        { value: "edit", label: t("Edit right away") },
        { value: "plan", label: t("Plan first") },
      ]}
      value={value ? "plan" : "edit"}
      onPick={(choice) => onPick(choice === "plan")}
    />
  );
}

/** Shown while the choice can still be made, and for a task that has made it. */
export function PlanFirstProperty({ task }: { task: Task }) {
  const hasStarted = task.attempts > 0 || task.state !== "open";
  if (!task.plan_first && hasStarted) return null;
  const plan = task.implementation_plan;
  return (
    <Property label={t("Approach")}>
      {plan?.state === "allowed" ? (
        t("Plan approved by {name}", { name: plan.decided_by ?? "" })
      ) : (
        <PlanFirstPicker
          value={task.plan_first}
          disabled={!task.actions.includes("edit")}
          onPick={(plan_first) =>
            mutateAndRefresh("PATCH /tasks/{task}", { task: task.key, plan_first })
          }
        />
      )}
    </Property>
  );
}
