// Which of a task's revisions the page shows, and actions that apply only to that revision.
import { refreshAreas, useFullList } from "@/api/cache";
import { callApi, hasCode } from "@/api/client";
import type { Revision, Task } from "@/api/types";
import { t } from "@/i18n";
import { useSearchParams } from "@/lib/useSearchParams";

export const useRevisions = (task: string, enabled = true) =>
  useFullList("GET /tasks/{task}/revisions", { task }, { enabled });

/** The revision that Verify and Merge would accept or, while neither is offered, the latest. */
export function findDefaultRevision(task: Task, revisions: Revision[]) {
  const isInReview = task.actions.includes("verify") || task.actions.includes("merge");
  const accepted = revisions.findLast(
    (revision) => revision.published && revision.commit === task.commit,
  );
  return isInReview && accepted ? accepted : revisions.at(-1);
}

/** The revision that the Changes tab shows. A choice is stored in the URL. */
export function useShownRevision(task: Task, revisions: Revision[]) {
  const [{ revision: chosen }] = useSearchParams<"revision">();
  return (
    revisions.find((revision) => String(revision.number) === chosen) ??
    findDefaultRevision(task, revisions)
  );
}

/** The commit whose diff is on the page or, on another tab, the commit in the task's details. */
export function useShownCommit(task: Task) {
  const [{ tab }] = useSearchParams<"tab">();
  const showsChanges = tab === "changes";
  const shown = useShownRevision(task, useRevisions(task.key, showsChanges).data ?? []);
  return (showsChanges && shown ? shown.commit : task.commit) ?? undefined;
}

/** Sends a request that names a reviewed commit, and explains a refusal that another one causes. */
export async function sendForCommit(
  task: Task,
  commit: string | undefined,
  send: () => Promise<unknown>,
) {
  try {
    await send();
  } catch (error) {
    if (!commit || !hasCode(error, "conflict")) throw error;
    refreshAreas("tasks");
    const current = await callApi("GET /tasks/{task}", { task: task.key });
    if (!current.commit || current.commit === commit) throw error;
    throw new Error(
      t("The result of {task} is not the revision that you saw. Look at its changes again.", {
        task: task.key,
      }),
      { cause: error },
    );
  }
}
