// The views that show a task graph: a task's Plan tab, and the graph view of the Tasks page.
import { Workflow } from "lucide-react";
import { useApiQuery } from "@/api/cache";
import type { TaskCard } from "@/api/types";
import { t } from "@/i18n";
import { lazyModule } from "@/lib/lazyModule";
import type { Tab } from "@/ui/layout";
import { EmptyState, Skeleton } from "@/ui/states";
import { filterLinkedTasks } from "./edges";

const graphModule = lazyModule(() => import("./TaskGraph"));

/** The maximum number of tasks that the server returns for one plan. */
const MAX_GRAPH_TASKS = 500;

function LazyTaskGraph({
  truncated,
  ...props
}: {
  tasks: TaskCard[];
  current?: string;
  truncated: boolean;
}) {
  const TaskGraph = graphModule.use()?.TaskGraph;
  return (
    <>
      {truncated && (
        <p className="border-b px-5 py-2 text-muted">
          {t("Only some of the linked tasks are shown.")}
        </p>
      )}
      {TaskGraph ? <TaskGraph {...props} /> : <Skeleton />}
    </>
  );
}

export const useTaskGraph = (task: string) => useApiQuery("GET /tasks/{task}/graph", { task }).data;

/** Returns the Plan tab, or false if the task is not linked to another task. */
export function usePlanTab(task: string): Tab | false {
  const plan = useTaskGraph(task);
  if (!plan || plan.tasks.length < 2) return false;
  return {
    id: "plan",
    label: t("Plan"),
    content: <LazyTaskGraph tasks={plan.tasks} truncated={plan.cut} current={task.toUpperCase()} />,
  };
}

export function GraphView({ tasks, hasMore }: { tasks: TaskCard[]; hasMore: boolean }) {
  // A task that changes state can briefly appear in two lists, so remove duplicates.
  const linked = filterLinkedTasks([...new Map(tasks.map((task) => [task.key, task])).values()]);
  if (linked.length > 0) {
    return (
      <LazyTaskGraph
        tasks={linked.slice(0, MAX_GRAPH_TASKS)}
        truncated={hasMore || linked.length > MAX_GRAPH_TASKS}
      />
    );
  }
  return (
    <EmptyState icon={Workflow} title={t("No linked tasks")}>
      {t("Add dependencies or sub-tasks on a task's page, or ask an agent to plan the work.")}
    </EmptyState>
  );
}
