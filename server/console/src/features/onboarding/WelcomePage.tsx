// Onboarding: three steps that are checked off automatically.
import { Link, Navigate } from "@tanstack/react-router";
import clsx from "clsx";
import { Check, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useApiQuery } from "@/api/cache";
import { useAgents, useWorkers } from "@/api/sharedQueries";
import { NewAgentButton } from "@/features/agents/NewAgentButton";
import { TASK_STATE_STYLES } from "@/features/tasks/labels";
import { NewTaskDialog } from "@/features/tasks/NewTaskDialog";
import { BoardCard } from "@/features/tasks/TaskItems";
import { AddWorkerButton } from "@/features/workers/AddWorkerDialog";
import { t } from "@/i18n";
import { Button, buttonClass } from "@/ui/Button";
import { CodeBlock } from "@/ui/CodeBlock";
import { openDialog } from "@/ui/dialog";
import { Column, PageHeader } from "@/ui/layout";
import { Skeleton } from "@/ui/states";

/** Returns the first worker, agent and task, where they exist. Undefined while loading. */
export function useOnboardingProgress() {
  const workers = useWorkers().data?.filter((worker) => worker.status !== "revoked");
  const agents = useAgents().data;
  const tasks = useApiQuery("GET /tasks", { limit: 1, order: "asc" }).data?.items;
  if (!workers || !agents || !tasks) return undefined;
  return {
    worker: workers.find((worker) => worker.status === "online"),
    hasRuntime: workers.some((worker) => worker.runtimes.length > 0),
    agent: agents.find((agent) => agent.actions.includes("direct")),
    task: tasks[0],
  };
}

export function HomePage() {
  const progress = useOnboardingProgress();
  return progress ? <Navigate to={progress.task ? "/inbox" : "/welcome"} replace /> : <Skeleton />;
}

interface OnboardingStepProps {
  number: number;
  title: string;
  description: string;
  /** Replaces the description once the step is complete. */
  result?: string;
  children?: ReactNode;
}

function OnboardingStep({ number, title, description, result, children }: OnboardingStepProps) {
  return (
    <li className="flex gap-4 p-5">
      <span
        className={clsx(
          "grid size-6 shrink-0 place-items-center rounded-full text-xs font-semibold",
          result ? "bg-good text-panel" : "border border-edge text-soft",
        )}
      >
        {result ? (
          <Check role="img" aria-label={t("Done")} className="size-3.5! stroke-3!" />
        ) : (
          number
        )}
      </span>
      <div className="flex min-w-0 flex-1 flex-col items-start gap-3">
        <div>
          <h3 className="text-base font-medium">{title}</h3>
          <p className="text-muted">{result ?? description}</p>
        </div>
        {children}
      </div>
    </li>
  );
}

function InstallCliHint() {
  const suggestions = [
    ["Claude Code", "npm install -g @anthropic-ai/claude-code"],
    ["Codex", "npm install -g @openai/codex"],
    ["Gemini CLI", "npm install -g @google/gemini-cli"],
    ["Qwen Code", "npm install -g @qwen-code/qwen-code"],
    [t("opencode, which also runs local models"), "npm install -g opencode-ai"],
    [t("Or first watch a demo task, which needs no model"), "belay tour"],
  ] as const;
  return (
    <div className="flex w-full flex-col gap-3">
      <p>
        {t(
          "The worker found no agent CLI. Install one on that machine and sign in to it. It will then appear here.",
        )}
      </p>
      {suggestions.map(([name, command]) => (
        <div key={command}>
          <p className="mb-1 text-xs font-medium text-muted">{name}</p>
          <CodeBlock text={command} wrap />
        </div>
      ))}
    </div>
  );
}

export function WelcomePage() {
  const progress = useOnboardingProgress();
  if (!progress) return <Skeleton />;
  const { worker, hasRuntime, agent, task } = progress;
  return (
    <>
      <PageHeader title={t("Get started")} />
      <Column>
        <div className="md:pt-6">
          <h2 className="text-xl font-semibold tracking-tight">{t("Welcome to Belay")}</h2>
          <p className="mt-1 text-base text-muted">{t("Finish your first task in three steps.")}</p>
        </div>
        <ol className="card -mt-3 divide-y rounded-xl">
          <OnboardingStep
            number={1}
            title={t("Connect a worker")}
            description={t(
              "A worker is a machine where agents run, using the logins and tools installed on it.",
            )}
            result={worker && t("{name} is connected", { name: worker.name })}
          >
            {!worker && <AddWorkerButton />}
          </OnboardingStep>
          <OnboardingStep
            number={2}
            title={t("Create an agent")}
            description={t(
              "An agent is a coding CLI on one of your workers, with its own name and instructions.",
            )}
            result={
              agent &&
              t("{name} runs {runtime} on {worker}", {
                name: agent.name,
                runtime: agent.runtime,
                worker: agent.worker ?? "",
              })
            }
          >
            {worker && !agent && (hasRuntime ? <NewAgentButton /> : <InstallCliHint />)}
          </OnboardingStep>
          <OnboardingStep
            number={3}
            title={t("Assign your first task")}
            description={t(
              "Describe the work and assign it to an agent. It starts as soon as the agent is free.",
            )}
            result={task && `${task.key} · ${TASK_STATE_STYLES[task.state].label}`}
          >
            {task ? (
              <div className="-mx-2 -mb-2 w-full max-w-sm">
                <BoardCard task={task} />
              </div>
            ) : (
              agent && (
                <Button
                  icon={Plus}
                  variant="primary"
                  onClick={() => openDialog(<NewTaskDialog initial={{ assignee: agent.name }} />)}
                >
                  {t("New task")}
                </Button>
              )
            )}
          </OnboardingStep>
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
