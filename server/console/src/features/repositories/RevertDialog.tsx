// The dialog that creates the task that undoes a merged one.
import { useNavigate } from "@tanstack/react-router";
import { mutateAndRefresh } from "@/api/cache";
import type { Task } from "@/api/types";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
import { FormDialog } from "@/ui/dialog";
import { TextArea } from "@/ui/form";

export function RevertDialog({ task }: { task: Task }) {
  const navigate = useNavigate();
  return (
    <FormDialog
      title={t("Revert {task}?", { task: task.key })}
      description={t(
        "This creates a task that undoes the changes. It is checked, reviewed and merged like any other.",
      )}
      submitLabel={t("Revert")}
      onSubmit={async ({ optional }) => {
        const { key } = await mutateAndRefresh("POST /tasks/{task}/revert", {
          task: task.key,
          reason: optional("reason"),
        });
        await navigate(taskLink(key));
      }}
    >
      <TextArea name="reason" label={t("Reason (optional)")} />
    </FormDialog>
  );
}
