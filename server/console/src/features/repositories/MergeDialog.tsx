// The dialog that merges a task, with the message that the merge will have.
import { Layers } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { useProjects } from "@/api/sharedQueries";
import type { Task } from "@/api/types";
import { t } from "@/i18n";
import { FormDialog } from "@/ui/dialog";
import { MONOSPACE_PROPS, TextArea, type FormValues } from "@/ui/form";
import { sendForCommit, useRevisions } from "./revisions";
import { Note, ProtectedFiles } from "./RevisionSummary";

/** A text area changes every line ending to a line feed. */
const normalize = (text: string) => text.replace(/\r\n?/g, "\n").trim();

export function MergeDialog({ task, commit }: { task: Task; commit: string | undefined }) {
  const project = useProjects().data?.find(({ name }) => name === task.project);
  const revision = useRevisions(task.key).data?.findLast((entry) => entry.commit === commit);
  const buildsOn = [...new Set(revision?.builds_on.map((link) => link.task))];
  const suggested = normalize(task.merge_message ?? "");
  const merge = ({ text }: FormValues) => {
    const edited = normalize(text("message"));
    // Any message rules out a fast-forward, so an unchanged one is not sent.
    const message = edited && edited !== suggested ? edited : undefined;
    return sendForCommit(task, commit, () =>
      mutateAndRefresh("POST /tasks/{task}/merge", { task: task.key, commit, message }),
    );
  };
  return (
    <FormDialog
      wide
      title={t("Merge {task} into {base}?", { task: task.key, base: task.base ?? "" })}
      description={t(
        "The branch is brought up to date and checked again first. Merging also verifies the task.",
      )}
      submitLabel={t("Merge")}
      onSubmit={merge}
    >
      {buildsOn.length > 0 && (
        <Note icon={Layers}>
          {t("It builds on {tasks}. That work is merged too, if it is done and not yet merged.", {
            tasks: buildsOn.join(", "),
          })}
        </Note>
      )}
      <ProtectedFiles paths={task.protected_files} />
      {/* The forge writes the message of a pull request's merge. */}
      {suggested && !project?.pull_requests && (
        <TextArea
          name="message"
          label={t("Commit message")}
          hint={
            project?.merge_strategy === "rebase"
              ? t("Used only if the task's commits cannot be rebased one by one.")
              : t("Belay adds trailers that name the task and its agent.")
          }
          defaultValue={suggested}
          {...MONOSPACE_PROPS}
        />
      )}
    </FormDialog>
  );
}
