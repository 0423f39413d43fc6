// The edges of a task graph. Each edge points from a task to a task that waits for it.
import type { TaskCard } from "@/api/types";

type LinkedTask = Pick<TaskCard, "key" | "depends_on" | "parent" | "on_failure">;

export interface Edge {
  from: string;
  to: string;
  kind: "needs" | "fallback" | "part";
}

/** Only the last sub-tasks get an edge to their parent. Earlier ones reach it through them. */
export function buildEdges(tasks: LinkedTask[]): Edge[] {
  const byKey = new Map(tasks.map((task) => [task.key, task]));
  const orderingEdges = tasks.flatMap(({ key, depends_on, on_failure }): Edge[] => [
    ...depends_on.map((from) => ({ from, to: key, kind: "needs" as const })),
    ...(on_failure ? [{ from: key, to: on_failure, kind: "fallback" as const }] : []),
  ]);
  const getParent = (key: string) => byKey.get(key)?.parent;
  const hasLaterSibling = new Set(
    orderingEdges
      .filter((edge) => getParent(edge.from) === getParent(edge.to))
      .map((edge) => edge.from),
  );
  const parentEdges = tasks.flatMap(({ key, parent }): Edge[] =>
    parent && !hasLaterSibling.has(key) ? [{ from: key, to: parent, kind: "part" }] : [],
  );
  return [...orderingEdges, ...parentEdges].filter(
    (edge) => byKey.has(edge.from) && byKey.has(edge.to),
  );
}

export function filterLinkedTasks<T extends LinkedTask>(tasks: T[]) {
  const keys = new Set(buildEdges(tasks).flatMap((edge) => [edge.from, edge.to]));
  return tasks.filter((task) => keys.has(task.key));
}
