// Line comments that are written and not yet sent. They survive a reload.
import type { Side, Task } from "@/api/types";
import { saved, Store, useStore } from "@/lib/store";

export interface Spot {
  path: string;
  side: Side;
  line: number;
}

export type Draft = Spot & { body: string };

export const nameOf = ({ path, side, line }: Spot) => `${side} ${line} ${path}`;

const NONE: Draft[] = [];
const stored = () => saved.get<Record<string, Draft[]>>("line-comments") ?? {};
const drafts = new Store(stored());

/** A line's number means something only in one commit. */
const keyOf = (task: Task) => `${task.id} ${task.commit}`;

export const useDrafts = (task: Task) => useStore(drafts, (all) => all[keyOf(task)] ?? NONE);

/** Other tabs keep their drafts in the same place, so only this task's entry is touched. */
export function setDrafts(task: Task, next: Draft[]) {
  const within = (all: Record<string, Draft[]>) => {
    const others = Object.entries(all).filter(([key]) => !key.startsWith(task.id));
    return Object.fromEntries(next.length > 0 ? [...others, [keyOf(task), next]] : others);
  };
  drafts.set(within(drafts.value));
  saved.set("line-comments", within(stored()));
}

/** Hands those that say something to `send`, and forgets them once it succeeds. */
export async function sendDrafts(task: Task, send: (comments: Draft[]) => Promise<unknown>) {
  await send((drafts.value[keyOf(task)] ?? []).filter((it) => it.body.trim()));
  setDrafts(task, []);
}
