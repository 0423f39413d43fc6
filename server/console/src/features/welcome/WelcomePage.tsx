// The first run: three steps that tick themselves off.
import { Link, Navigate } from "@tanstack/react-router";
import clsx from "clsx";
import { Check, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "@/api/cache";
import { useAgents, useWorkers } from "@/api/directory";
import { NewAgentButton } from "@/features/agents/NewAgent";
import { NewTask } from "@/features/tasks/NewTask";
import { Card } from "@/features/tasks/TaskItems";
import { TASK_STATES } from "@/features/tasks/words";
import { AddWorkerButton } from "@/features/workers/AddWorker";
import { t } from "@/i18n";
import { Button, buttonClass } from "@/ui/Button";
import { Code } from "@/ui/Code";
import { openDialog } from "@/ui/dialog";
import { Column, Header } from "@/ui/layout";
import { Skeleton } from "@/ui/states";

/** The first worker, agent and task, as far as they exist. Undefined while that is being read. */
export function useFirstSteps() {
  const workers = useWorkers().data?.filter((it) => it.status !== "revoked");
  const agents = useAgents().data;
  const tasks = useRead("GET /tasks", { limit: 1, order: "asc" }).data?.items;
  if (!workers || !agents || !tasks) return undefined;
  return {
    worker: workers.find((it) => it.status === "online"),
    hasRuntime: workers.some((it) => it.runtimes.length > 0),
    agent: agents.find((it) => it.actions.includes("direct")),
    task: tasks[0],
  };
}

export function HomePage() {
  const steps = useFirstSteps();
  return steps ? <Navigate to={steps.task ? "/inbox" : "/welcome"} replace /> : <Skeleton />;
}

interface StepProps {
  number: number;
  title: string;
  about: string;
  /** What was achieved, once it is. */
  done?: string;
  children?: ReactNode;
}

function Step({ number, title, about, done, children }: StepProps) {
  return (
    <li className="flex gap-4 p-5">
      <span
        className={clsx(
          "grid size-6 shrink-0 place-items-center rounded-full text-xs font-semibold",
          done ? "bg-good text-panel" : "border border-edge text-soft",
        )}
      >
        {done ? <Check role="img" aria-label={t("Done")} className="size-3.5! stroke-3!" /> : number}
      </span>
      <div className="flex min-w-0 flex-1 flex-col items-start gap-3">
        <div>
          <h3 className="text-base font-medium">{title}</h3>
          <p className="text-muted">{done ?? about}</p>
        </div>
        {children}
      </div>
    </li>
  );
}

function NoCli() {
  const installs = [
    ["Claude Code", "npm install -g @anthropic-ai/claude-code"],
    ["Codex", "npm install -g @openai/codex"],
    [t("opencode, which also runs local models"), "npm install -g opencode-ai"],
    [t("Or watch a task being done first, with no model"), "belay tour"],
  ] as const;
  return (
    <div className="flex w-full flex-col gap-3">
      <p>{t("The worker found no agent CLI. Install one on that machine and sign in to it, and it appears here.")}</p>
      {installs.map(([name, command]) => (
        <div key={command}>
          <p className="mb-1 text-xs font-medium text-muted">{name}</p>
          <Code text={command} wrap />
        </div>
      ))}
    </div>
  );
}

export function WelcomePage() {
  const steps = useFirstSteps();
  if (!steps) return <Skeleton />;
  const { worker, hasRuntime, agent, task } = steps;
  return (
    <>
      <Header title={t("Get started")} />
      <Column>
        <div className="md:pt-6">
          <h2 className="text-xl font-semibold tracking-tight">{t("Welcome to Belay")}</h2>
          <p className="mt-1 text-base text-muted">{t("Three steps take you to a first finished task.")}</p>
        </div>
        <ol className="card -mt-3 divide-y rounded-xl">
          <Step
            number={1}
            title={t("Connect a worker")}
            about={t(
              "A worker is a machine of yours where agents run, with the logins and tools that are already there.",
            )}
            done={worker && t("{name} is connected", { name: worker.name })}
          >
            {!worker && <AddWorkerButton />}
          </Step>
          <Step
            number={2}
            title={t("Create an agent")}
            about={t("An agent is a coding CLI on one of your workers, with a name and standing instructions.")}
            done={
              agent &&
              t("{name} runs {runtime} on {worker}", {
                name: agent.name,
                runtime: agent.runtime,
                worker: agent.worker ?? "",
              })
            }
          >
            {worker && !agent && (hasRuntime ? <NewAgentButton /> : <NoCli />)}
          </Step>
          <Step
            number={3}
            title={t("Give it a task")}
            about={t("Describe a piece of work and give it to an agent. It starts as soon as that agent is free.")}
            done={task && `${task.key} · ${TASK_STATES[task.state].label}`}
          >
            {task ? (
              <div className="-mx-2 -mb-2 w-full max-w-sm">
                <Card task={task} />
              </div>
            ) : (
              agent && (
                <Button
                  icon={Plus}
                  look="primary"
                  onClick={() => openDialog(<NewTask initial={{ assignee: agent.name }} />)}
                >
                  {t("New task")}
                </Button>
              )
            )}
          </Step>
        </ol>
        {task && (
          <Link to="/inbox" className={clsx(buttonClass(), "-mt-3 self-start")}>
            {t("Go to the Inbox")}
          </Link>
        )}
      </Column>
    </>
  );
}
