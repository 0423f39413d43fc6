// A task's Changes tab, which loads the diff viewer on demand.
import { lazyRouteComponent } from "@tanstack/react-router";
import { Suspense } from "react";
import type { Task } from "@/api/types";
import { t } from "@/i18n";
import type { Tab } from "@/ui/layout";
import { Skeleton } from "@/ui/states";

const LazyChangesView = lazyRouteComponent(() => import("./ChangesView"), "ChangesView");

/**
 * Returns the Changes tab, or false if there is nothing to show. A task whose only revisions failed
 * their inspection has no branch and no diff.
 */
export const changesTab = (task: Task, hasRevisions = false): Tab | false =>
  (hasRevisions || (task.branch ?? task.diff) !== null) && {
    id: "changes",
    label: t("Changes"),
    wide: true,
    content: (
      <Suspense fallback={<Skeleton />}>
        <LazyChangesView task={task} />
      </Suspense>
    ),
  };
