// The arrows between the tasks of a plan. Each points from what comes first to what waits for it.
import type { TaskCard } from "@/api/types";

type Linked = Pick<TaskCard, "key" | "depends_on" | "parent" | "on_failure">;

export interface Arrow {
  from: string;
  to: string;
  kind: "needs" | "fallback" | "part";
}

/** Of a parent's sub-tasks only the last ones point at it, since the others lead there through those. */
export function arrowsOf(tasks: Linked[]): Arrow[] {
  const byKey = new Map(tasks.map((it) => [it.key, it]));
  const order = tasks.flatMap(({ key, depends_on, on_failure }): Arrow[] => [
    ...depends_on.map((from) => ({ from, to: key, kind: "needs" as const })),
    ...(on_failure ? [{ from: key, to: on_failure, kind: "fallback" as const }] : []),
  ]);
  const parentOf = (key: string) => byKey.get(key)?.parent;
  const followed = new Set(order.filter((it) => parentOf(it.from) === parentOf(it.to)).map((it) => it.from));
  const parts = tasks.flatMap(({ key, parent }): Arrow[] =>
    parent && !followed.has(key) ? [{ from: key, to: parent, kind: "part" }] : [],
  );
  return [...order, ...parts].filter((it) => byKey.has(it.from) && byKey.has(it.to));
}

export function onlyLinked<T extends Linked>(tasks: T[]) {
  const keys = new Set(arrowsOf(tasks).flatMap((it) => [it.from, it.to]));
  return tasks.filter((it) => keys.has(it.key));
}
