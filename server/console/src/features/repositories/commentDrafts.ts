// Line comments that have not been sent yet. They survive a reload.
import type { Side, Task } from "@/api/types";
import { privateStorage } from "@/lib/storage";
import { Store, useStore } from "@/lib/store";

export interface LinePosition {
  path: string;
  side: Side;
  line: number;
}

export type CommentDraft = LinePosition & { body: string };

export const positionKey = ({ path, side, line }: LinePosition) => `${side} ${line} ${path}`;

const NO_DRAFTS: CommentDraft[] = [];
const loadDrafts = () => privateStorage.get<Record<string, CommentDraft[]>>("line-comments") ?? {};
const drafts = new Store(loadDrafts());
privateStorage.onClear(() => drafts.set({}));

/** Line numbers are valid only within one commit, so the key includes the commit. */
const draftKey = (task: Task) => `${task.id} ${task.commit}`;

export const useDrafts = (task: Task) =>
  useStore(drafts, (byTask) => byTask[draftKey(task)] ?? NO_DRAFTS);

/** Other tabs share the same storage key, so this updates only the entry of this task. */
export function setDrafts(task: Task, next: CommentDraft[]) {
  const withUpdate = (byTask: Record<string, CommentDraft[]>) => {
    const others = Object.entries(byTask).filter(([key]) => !key.startsWith(task.id));
    return Object.fromEntries(next.length > 0 ? [...others, [draftKey(task), next]] : others);
  };
  drafts.set(withUpdate(drafts.value));
  privateStorage.set("line-comments", withUpdate(loadDrafts()));
}

/** Passes the non-empty drafts to `send`, and deletes the task's drafts once it succeeds. */
export async function sendDrafts(task: Task, send: (comments: CommentDraft[]) => Promise<unknown>) {
  await send((drafts.value[draftKey(task)] ?? []).filter((draft) => draft.body.trim()));
  setDrafts(task, []);
}
