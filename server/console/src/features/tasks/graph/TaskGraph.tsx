// Draws tasks and their dependencies as a graph. The layout library is large, so this module is
// loaded on demand.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { ZoomIn, ZoomOut } from "lucide-react";
import { useCallback, useId, useMemo, useState } from "react";
import type { TaskCard } from "@/api/types";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
import { IconButton } from "@/ui/Button";
import { Meter } from "@/ui/indicators";
import { TASK_STATE_STYLES } from "../labels";
import { StateIcon } from "../StateIcon";
import { Assignee, TaskStatusLine } from "../TaskItems";
import { buildEdges, type Edge } from "./edges";
import { layOutGraph, NODE_SIZE } from "./layout";

const EDGE_STYLES: Record<Edge["kind"], { label: string; dashes?: string }> = {
  needs: { label: t("Then") },
  fallback: { label: t("On failure"), dashes: "6 4" },
  part: { label: t("Part of"), dashes: "1 4" },
};

const ZOOM_LEVELS = [0.25, 0.4, 0.6, 0.8, 1];
const LINE_PROPS = {
  fill: "none",
  strokeWidth: 1.25,
  strokeLinecap: "round",
  stroke: "currentColor",
} as const;

/** Describes a task's edges for screen readers. */
function describeEdges({ depends_on, fallback_for, parent }: TaskCard) {
  return [
    depends_on.length > 0 && t("Needs {on}", { on: depends_on.join(", ") }),
    fallback_for && t("Fallback for {on}", { on: fallback_for }),
    parent && `${t("Part of")} ${parent}`,
  ]
    .filter(Boolean)
    .join(". ");
}

function TaskNode({ task, current }: { task: TaskCard; current: boolean }) {
  const borderClass = task.state === "blocked" ? "border-bad/50" : "border-edge";
  return (
    <Link
      {...taskLink(task.key)}
      title={task.title}
      className={clsx(
        "card flex size-full flex-col gap-1 px-3 py-2",
        current ? "border-accent ring-2 ring-accent/20" : borderClass,
      )}
    >
      <span className="flex h-5 items-center gap-2 text-xs text-muted">
        <StateIcon stateStyle={TASK_STATE_STYLES[task.state]} labeled />
        <span className="flex-1 tabular-nums">{task.key}</span>
        <Assignee task={task} className="flex-row-reverse gap-1.5!" />
      </span>
      <span
        className={clsx(
          "shrink-0 truncate font-medium",
          task.state === "canceled" && "text-muted line-through",
        )}
      >
        {task.title}
      </span>
      <TaskStatusLine task={task} />
      <span className="sr-only">{describeEdges(task)}</span>
    </Link>
  );
}

function Progress({ tasks }: { tasks: TaskCard[] }) {
  const total = tasks.filter((task) => task.state !== "canceled").length;
  const completed = tasks.filter(
    (task) => task.state === "completed" || task.state === "verified",
  ).length;
  return (
    <span className="flex flex-1 items-center gap-2.5 whitespace-nowrap">
      <Meter fraction={total && completed / total} tone="good" className="w-16" />
      {t("{n} of {total} completed", { n: completed, total })}
    </span>
  );
}

function edgeOpacity({ from, to }: Pick<Edge, "from" | "to">, hoveredKey: string | undefined) {
  if (!hoveredKey) return 0.7;
  return hoveredKey === from || hoveredKey === to ? 1 : 0.2;
}

export function TaskGraph({ tasks, current }: { tasks: TaskCard[]; current?: string }) {
  // The layout depends only on keys and edges, so a state change does not recompute it.
  const structure = JSON.stringify([
    tasks.map((task) => task.key).toSorted(new Intl.Collator("en", { numeric: true }).compare),
    buildEdges(tasks).toSorted((a, b) => (a.from + a.to).localeCompare(b.from + b.to)),
  ]);
  const { width, height, positions, edges } = useMemo(
    () => layOutGraph(...(JSON.parse(structure) as [string[], Edge[]])),
    [structure],
  );
  const [zoom, setZoom] = useState(1);
  const smaller = ZOOM_LEVELS[ZOOM_LEVELS.indexOf(zoom) - 1];
  const larger = ZOOM_LEVELS[ZOOM_LEVELS.indexOf(zoom) + 1];
  const [hoveredKey, setHoveredKey] = useState<string>();
  const arrowheadId = useId();
  const scrollNodeIntoView = useCallback((node: Element | null) => {
    node?.scrollIntoView({ block: "nearest", inline: "center" });
  }, []);

  return (
    <>
      <div
        role="group"
        aria-label={t("Graph")}
        tabIndex={0}
        className="min-h-0 flex-1 overflow-auto bg-sunken"
      >
        <div className="relative mx-auto" style={{ width, height, zoom }}>
          <svg
            aria-hidden
            width={width}
            height={height}
            className="absolute text-muted"
            {...LINE_PROPS}
          >
            <marker
              id={arrowheadId}
              viewBox="0 0 8 8"
              refX="7"
              refY="4"
              markerWidth="7"
              markerHeight="7"
              orient="auto"
            >
              <path d="M2 1l5 3-5 3" strokeDasharray="none" {...LINE_PROPS} />
            </marker>
            {edges.map(({ from, to, kind, path }) => (
              <path
                key={`${from} ${to} ${kind}`}
                d={path}
                strokeDasharray={EDGE_STYLES[kind].dashes}
                markerEnd={`url(#${arrowheadId})`}
                opacity={edgeOpacity({ from, to }, hoveredKey)}
              />
            ))}
          </svg>
          <ul>
            {tasks.map((task) => (
              <li
                key={task.key}
                ref={task.key === current ? scrollNodeIntoView : undefined}
                className="absolute scroll-m-6"
                style={{ ...positions.get(task.key), ...NODE_SIZE }}
                onPointerEnter={() => setHoveredKey(task.key)}
                onPointerLeave={() => setHoveredKey(undefined)}
              >
                <TaskNode task={task} current={task.key === current} />
              </li>
            ))}
          </ul>
        </div>
      </div>
      <div className="flex h-10 shrink-0 items-center gap-4 border-t ps-4 pe-2 text-xs text-muted md:ps-5">
        <Progress tasks={tasks} />
        {Object.entries(EDGE_STYLES)
          .filter(([kind]) => edges.some((edge) => edge.kind === kind))
          .map(([kind, { label, dashes }]) => (
            <span key={kind} className="flex items-center gap-1.5 whitespace-nowrap max-md:hidden">
              <svg aria-hidden width="22" height="4" {...LINE_PROPS}>
                <path d="M1 2h20" strokeDasharray={dashes} />
              </svg>
              {label}
            </span>
          ))}
        <span className="flex">
          <IconButton
            label={t("Zoom out")}
            icon={ZoomOut}
            disabled={!smaller}
            onClick={() => setZoom(smaller ?? zoom)}
          />
          <IconButton
            label={t("Zoom in")}
            icon={ZoomIn}
            disabled={!larger}
            onClick={() => setZoom(larger ?? zoom)}
          />
        </span>
      </div>
    </>
  );
}
