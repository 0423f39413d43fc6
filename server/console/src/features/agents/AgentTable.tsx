// Agents in dense rows, with what each is doing. Those that need a look come first.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { useStep } from "@/api/live";
import type { Agent, Step } from "@/api/types";
import { StepLine } from "@/features/activity/StepLine";
import { WaitingLine } from "@/features/tasks/words";
import { totalTokens } from "@/features/usage/series";
import { t } from "@/i18n";
import { compact } from "@/i18n/format";
import { agentPlace, placeOf, workerPlace } from "@/lib/places";
import { Elapsed } from "@/ui/marks";
import { Person } from "@/ui/people";
import { AgentStatus, byNeed } from "./words";

interface Selection {
  names: string[];
  set: (names: string[]) => void;
}

function Quiet({ step }: { step: Step }) {
  const { last_output_at, started_at } = useStep(step);
  return <Elapsed since={last_output_at ?? started_at} />;
}

export function Doing({ agent: { step, failure, waiting } }: { agent: Agent }) {
  if (step && !waiting) return <StepLine step={step} />;
  if (!failure) return waiting && <WaitingLine waiting={waiting} />;
  return (
    <span title={failure} className="block truncate text-xs text-bad">
      {failure}
    </span>
  );
}

const WIDE = "max-lg:hidden";
const NUMBER = "text-end tabular-nums max-lg:hidden";

export function AgentTable({ agents, selection }: { agents: Agent[]; selection?: Selection }) {
  const box = (label: string, names: string[]) => {
    const checked = names.every((it) => selection!.names.includes(it));
    const others = selection!.names.filter((it) => !names.includes(it));
    return (
      <input
        type="checkbox"
        aria-label={label}
        checked={checked}
        onChange={() => selection!.set(checked ? others : [...others, ...names])}
        className="size-3.5"
      />
    );
  };
  return (
    <div className="min-h-0 flex-1 overflow-y-auto">
      <table className="w-full table-fixed border-separate border-spacing-0 whitespace-nowrap [&_:is(td,th)]:h-8 [&_:is(td,th)]:truncate [&_:is(td,th)]:border-b [&_:is(td,th)]:px-2 [&_:is(td,th):first-child]:ps-4 [&_:is(td,th):last-child]:pe-5 max-md:[&_td]:h-14 md:[&_:is(td,th):first-child]:ps-5">
        <thead className="sticky top-0 z-10 bg-panel text-start text-xs text-muted [&_th]:font-medium">
          <tr className="*:not-[.text-end]:text-start">
            {selection && (
              <th className="w-11">
                {box(
                  t("Select all"),
                  agents.map((it) => it.name),
                )}
              </th>
            )}
            <th className="md:w-44">{t("Agent")}</th>
            <th className="w-30">{t("State")}</th>
            <th className={clsx("w-32", WIDE)}>{t("Worker")}</th>
            <th className="w-16 max-md:hidden">{t("Task")}</th>
            <th className="max-md:hidden">{t("Now")}</th>
            <th className={clsx("w-24", NUMBER)}>{t("Last output")}</th>
            <th className={clsx("w-18", NUMBER)}>{t("Queued")}</th>
            <th className={clsx("w-22", NUMBER)}>{t("Tokens")}</th>
          </tr>
        </thead>
        <tbody className="text-soft">
          {agents.toSorted(byNeed).map((agent) => (
            <tr key={agent.id} className="hover:bg-hover has-checked:bg-accent/6">
              {selection && <td>{box(t("Select {name}", { name: agent.name }), [agent.name])}</td>}
              <td>
                <Link {...agentPlace(agent.name)} className="flex font-medium text-ink hover:underline">
                  <Person name={agent.name} />
                </Link>
                <div className="mt-1 empty:hidden md:hidden">
                  <Doing agent={agent} />
                </div>
              </td>
              <td>
                <AgentStatus agent={agent} />
              </td>
              <td className={WIDE}>
                {agent.worker && (
                  <Link {...workerPlace(agent.worker)} className="hover:underline">
                    {agent.worker}
                  </Link>
                )}
              </td>
              <td className="max-md:hidden">
                {agent.step && (
                  <Link
                    {...placeOf(agent.step.task ?? agent.step.conversation)}
                    className="font-medium text-accent hover:underline"
                  >
                    {agent.step.task ?? t("Chat")}
                  </Link>
                )}
              </td>
              <td className="max-md:hidden">
                <Doing agent={agent} />
              </td>
              <td className={NUMBER}>{agent.step && <Quiet step={agent.step} />}</td>
              <td className={NUMBER}>{agent.queued || ""}</td>
              <td className={NUMBER}>{totalTokens(agent.usage) > 0 && compact(totalTokens(agent.usage))}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
