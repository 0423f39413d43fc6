// All tasks, as a board, list or graph. Each state has its own query, which loads as it is
// scrolled.
import { CircleCheckBig, Kanban, List, Plus, Workflow } from "lucide-react";
import { usePagedList, type PagedList } from "@/api/cache";
import type { Input, TaskCard, TaskState } from "@/api/types";
import { useProjectChoices } from "@/features/projects/choices";
import { t } from "@/i18n";
import { useIsPhone } from "@/lib/browser";
import { preferences } from "@/lib/storage";
import { useSearchParams } from "@/lib/useSearchParams";
import { useActorChoices } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Filters, labelFilter } from "@/ui/Filters";
import { PageHeader, SegmentedControl } from "@/ui/layout";
import { EmptyState, ErrorState, Skeleton } from "@/ui/states";
import { VirtualList } from "@/ui/VirtualList";
import { GraphView } from "./graph/graphViews";
import { TASK_STATE_STYLES } from "./labels";
import { NewTaskDialog } from "./NewTaskDialog";
import { priorityChoices } from "./priority";
import { StateIcon } from "./StateIcon";
import { BoardCard, TaskRow } from "./TaskItems";

interface StateGroup extends PagedList<TaskCard> {
  state: TaskState;
}

const STATES = Object.keys(TASK_STATE_STYLES) as TaskState[];
/** These states get a column only while they contain tasks. */
const HIDDEN_WHEN_EMPTY: TaskState[] = ["blocked", "checking", "canceled"];

function GroupHeading({ group: { state, data, loadMore } }: { group: StateGroup }) {
  return (
    <h2 className="flex items-center gap-2 font-medium">
      <StateIcon stateStyle={TASK_STATE_STYLES[state]} />
      {TASK_STATE_STYLES[state].label}
      <span className="font-normal text-muted tabular-nums">{`${data?.length ?? 0}${loadMore ? "+" : ""}`}</span>
    </h2>
  );
}

const getCardKey = (task: TaskCard) => task.id;

function Board({ groups }: { groups: StateGroup[] }) {
  return (
    <div className="flex min-h-0 flex-1 gap-2 overflow-x-auto p-3">
      {groups
        .filter((group) => group.data?.length || !HIDDEN_WHEN_EMPTY.includes(group.state))
        .map((group) => (
          <section
            key={group.state}
            aria-label={TASK_STATE_STYLES[group.state].label}
            className="flex max-w-96 min-w-50 flex-1 flex-col rounded-xl bg-sunken"
          >
            <div className="px-3.5 py-3">
              <GroupHeading group={group} />
            </div>
            <VirtualList
              label={TASK_STATE_STYLES[group.state].label}
              items={group.data ?? []}
              getKey={getCardKey}
              rowHeight={104}
              onNearEnd={group.loadMore}
            >
              {(task) => <BoardCard task={task} />}
            </VirtualList>
          </section>
        ))}
    </div>
  );
}

type ListRow =
  | { group: StateGroup }
  | { task: TaskCard; state: TaskState }
  | { loadMore: () => void; state: TaskState };
const getRowKey = (row: ListRow) =>
  "group" in row ? row.group.state : `${row.state} ${"task" in row ? row.task.id : "more"}`;

function renderListRow(row: ListRow) {
  if ("task" in row) return <TaskRow task={row.task} />;
  if ("group" in row) {
    return (
      <div className="flex h-9 items-center border-b bg-sunken px-4 md:px-5">
        <GroupHeading group={row.group} />
      </div>
    );
  }
  return (
    <button
      type="button"
      className="row w-full justify-center font-medium text-muted"
      onClick={row.loadMore}
    >
      {t("Show more")}
    </button>
  );
}

function TaskList({ groups }: { groups: StateGroup[] }) {
  const rows = groups.flatMap((group): ListRow[] => {
    const { state, data = [], loadMore } = group;
    return data.length === 0
      ? []
      : [
          { group },
          ...data.map((task) => ({ task, state })),
          ...(loadMore ? [{ loadMore, state }] : []),
        ];
  });
  return (
    <VirtualList label={t("Tasks")} items={rows} getKey={getRowKey} rowHeight={40}>
      {renderListRow}
    </VirtualList>
  );
}

export function TasksPage() {
  const [{ view: viewParam, project, assignee, priority, label }, setParams] = useSearchParams<
    "view" | "project" | "assignee" | "priority" | "label"
  >();
  const filter = { project, assignee, priority, label } as Input<"GET /tasks">;

  const groups = STATES.map((state) => ({
    state,
    // eslint-disable-next-line react-hooks/rules-of-hooks -- STATES is constant.
    ...usePagedList("GET /tasks", { ...filter, state: [state] }),
  }));
  const tasks = groups.flatMap((group) => group.data ?? []);

  const isPhone = useIsPhone();
  const view = isPhone ? "list" : (viewParam ?? preferences.get<string>("tasks.view") ?? "board");
  const setView = (next: string) => {
    preferences.set("tasks.view", next);
    setParams({ view: next });
  };

  const createButton = (
    <Button
      icon={Plus}
      variant="primary"
      onClick={() => openDialog(<NewTaskDialog initial={{ project, assignee }} />)}
    >
      {t("New task")}
    </Button>
  );
  const renderBody = () => {
    const unloaded = groups.filter((group) => !group.data);
    const retry = () => {
      for (const group of unloaded) group.refetch();
    };
    const error = unloaded.find((group) => group.error)?.error;
    if (error) return <ErrorState error={error} onRetry={retry} />;
    if (unloaded.length > 0) return <Skeleton />;
    if (tasks.length > 0 && view === "graph") {
      return <GraphView tasks={tasks} hasMore={groups.some((group) => group.loadMore)} />;
    }
    if (tasks.length > 0) {
      return view === "list" ? <TaskList groups={groups} /> : <Board groups={groups} />;
    }
    if (Object.values(filter).some(Boolean)) {
      return <EmptyState icon={CircleCheckBig} title={t("No tasks match these filters")} />;
    }
    return (
      <EmptyState icon={CircleCheckBig} title={t("No tasks yet")} action={createButton}>
        {t("Describe the work and assign it to an agent. It starts as soon as the agent is free.")}
      </EmptyState>
    );
  };

  return (
    <>
      <PageHeader title={t("Tasks")}>{createButton}</PageHeader>
      <Filters
        filters={[
          { name: "project", label: t("Project"), choices: useProjectChoices() },
          { name: "assignee", label: t("Assignee"), choices: useActorChoices() },
          { name: "priority", label: t("Priority"), choices: priorityChoices },
          labelFilter(tasks, label),
        ]}
      >
        {!isPhone && (
          <SegmentedControl
            label={t("View")}
            value={view}
            onChange={setView}
            segments={[
              { value: "board", label: t("Board"), icon: Kanban },
              { value: "list", label: t("List"), icon: List },
              { value: "graph", label: t("Graph"), icon: Workflow },
            ]}
          />
        )}
      </Filters>
      {renderBody()}
    </>
  );
}
