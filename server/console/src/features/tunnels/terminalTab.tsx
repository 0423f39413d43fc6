// A task's Terminal tab, which loads the terminal emulator on demand.
import { lazyRouteComponent } from "@tanstack/react-router";
import { Suspense } from "react";
import type { Task } from "@/api/types";
import { t } from "@/i18n";
import type { Tab } from "@/ui/layout";
import { Skeleton } from "@/ui/states";

const LazyTerminalView = lazyRouteComponent(() => import("./TerminalView"), "TerminalView");

/** Returns the Terminal tab, or false if the task has no folder or the viewer may not use it. */
export const terminalTab = (task: Task): Tab | false =>
  task.can_open_tunnel &&
  task.folder !== null && {
    id: "terminal",
    label: t("Terminal"),
    wide: true,
    content: (
      <Suspense fallback={<Skeleton />}>
        <LazyTerminalView task={task} />
      </Suspense>
    ),
  };
