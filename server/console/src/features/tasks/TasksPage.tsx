// All tasks, as a board or a list. Each state is read on its own, as far as it is scrolled.
import { CircleCheckBig, Kanban, List, Plus, Workflow } from "lucide-react";
import { usePages, type Pages } from "@/api/cache";
import type { Input, TaskCard, TaskState } from "@/api/types";
import { GraphView } from "@/features/plans/views";
import { t } from "@/i18n";
import { usePhone } from "@/lib/browser";
import { saved } from "@/lib/store";
import { useParameters } from "@/lib/useParameters";
import { Button } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Filters, labelFilter } from "@/ui/Filters";
import { Header, Segments } from "@/ui/layout";
import { useActorChoices } from "@/ui/people";
import { Broken, Empty, Skeleton } from "@/ui/states";
import { VirtualList } from "@/ui/VirtualList";
import { NewTask } from "./NewTask";
import { useProjectChoices } from "./parts";
import { Card, Row } from "./TaskItems";
import { priorityChoices, StateIcon, TASK_STATES } from "./words";

interface Group extends Pages<TaskCard> {
  state: TaskState;
}

const STATES = Object.keys(TASK_STATES) as TaskState[];
/** These get a column only while they hold something. */
const OCCASIONAL: TaskState[] = ["blocked", "checking", "canceled"];

function GroupName({ group: { state, data, more } }: { group: Group }) {
  return (
    <h2 className="flex items-center gap-2 font-medium">
      <StateIcon look={TASK_STATES[state]} />
      {TASK_STATES[state].label}
      <span className="font-normal text-muted tabular-nums">{`${data?.length ?? 0}${more ? "+" : ""}`}</span>
    </h2>
  );
}

const cardKey = (task: TaskCard) => task.id;

function Board({ groups }: { groups: Group[] }) {
  return (
    <div className="flex min-h-0 flex-1 gap-2 overflow-x-auto p-3">
      {groups
        .filter((it) => it.data?.length || !OCCASIONAL.includes(it.state))
        .map((group) => (
          <section
            key={group.state}
            aria-label={TASK_STATES[group.state].label}
            className="flex max-w-96 min-w-50 flex-1 flex-col rounded-xl bg-sunken"
          >
            <div className="px-3.5 py-3">
              <GroupName group={group} />
            </div>
            <VirtualList
              label={TASK_STATES[group.state].label}
              items={group.data ?? []}
              keyOf={cardKey}
              rowHeight={104}
              onEnd={group.more}
            >
              {(task) => <Card task={task} />}
            </VirtualList>
          </section>
        ))}
    </div>
  );
}

type Line = { group: Group } | { task: TaskCard; state: TaskState } | { more: () => void; state: TaskState };
const lineKey = (line: Line) =>
  "group" in line ? line.group.state : `${line.state} ${"task" in line ? line.task.id : "more"}`;

function Table({ groups }: { groups: Group[] }) {
  const lines = groups.flatMap((group): Line[] => {
    const { state, data = [], more } = group;
    return data.length === 0
      ? []
      : [{ group }, ...data.map((task) => ({ task, state })), ...(more ? [{ more, state }] : [])];
  });
  return (
    <VirtualList label={t("Tasks")} items={lines} keyOf={lineKey} rowHeight={40}>
      {(line) =>
        "task" in line ? (
          <Row task={line.task} />
        ) : "group" in line ? (
          <div className="flex h-9 items-center border-b bg-sunken px-4 md:px-5">
            <GroupName group={line.group} />
          </div>
        ) : (
          <button type="button" className="row w-full justify-center font-medium text-muted" onClick={line.more}>
            {t("Show more")}
          </button>
        )
      }
    </VirtualList>
  );
}

export function TasksPage() {
  const [{ view: asked, project, assignee, priority, label }, set] = useParameters<
    "view" | "project" | "assignee" | "priority" | "label"
  >();
  const filter = { project, assignee, priority, label } as Input<"GET /tasks">;
  // eslint-disable-next-line react-hooks/rules-of-hooks -- the states are a constant.
  const groups = STATES.map((state) => ({ state, ...usePages("GET /tasks", { ...filter, state: [state] }) }));
  const tasks = groups.flatMap((it) => it.data ?? []);

  const phone = usePhone();
  const view = phone ? "list" : (asked ?? saved.get<string>("tasks.view") ?? "board");
  const setView = (next: string) => {
    saved.set("tasks.view", next);
    set({ view: next });
  };

  const create = (
    <Button icon={Plus} look="primary" onClick={() => openDialog(<NewTask initial={{ project, assignee }} />)}>
      {t("New task")}
    </Button>
  );
  const body = () => {
    const missing = groups.filter((it) => !it.data);
    const error = missing.find((it) => it.error)?.error;
    if (error) return <Broken error={error} retry={() => missing.forEach((it) => it.refetch())} />;
    if (missing.length > 0) return <Skeleton />;
    if (tasks.length > 0 && view === "graph") return <GraphView tasks={tasks} more={groups.some((it) => it.more)} />;
    if (tasks.length > 0) return view === "list" ? <Table groups={groups} /> : <Board groups={groups} />;
    if (Object.values(filter).some(Boolean))
      return <Empty icon={CircleCheckBig} title={t("No tasks match these filters")} />;
    return (
      <Empty icon={CircleCheckBig} title={t("No tasks yet")} action={create}>
        {t("Describe a piece of work and give it to an agent. It starts as soon as that agent is free.")}
      </Empty>
    );
  };

  return (
    <>
      <Header title={t("Tasks")}>{create}</Header>
      <Filters
        filters={[
          { name: "project", label: t("Project"), choices: useProjectChoices() },
          { name: "assignee", label: t("Assignee"), choices: useActorChoices() },
          { name: "priority", label: t("Priority"), choices: priorityChoices },
          labelFilter(tasks, label),
        ]}
      >
        {!phone && (
          <Segments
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
      {body()}
    </>
  );
}
