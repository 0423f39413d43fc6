// A compact table of agents and their current work. Agents that need attention come first.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { ChevronDown, ChevronRight } from "lucide-react";
import { Fragment, useState } from "react";
import { useLiveStep } from "@/api/liveUpdates";
import type { Agent, Step, Team } from "@/api/types";
import { StepLine } from "@/features/runs/StepLine";
import { WaitingLine } from "@/features/runs/waitReasons";
import { totalTokens } from "@/features/spending/series";
import { agentsOf, describeWork } from "@/features/teams/summary";
import { t } from "@/i18n";
import { formatCompactNumber } from "@/i18n/format";
import { agentLink, conversationLink, workerLink } from "@/lib/links";
import { ActorLabel } from "@/ui/actors";
import { InlineCodeText } from "@/ui/InlineCodeText";
import { ElapsedTime } from "@/ui/time";
import { AgentStatus, compareByUrgency } from "./labels";

interface AgentSelection {
  names: string[];
  onChange: (names: string[]) => void;
}

function TimeSinceOutput({ step }: { step: Step }) {
  const { last_output_at, started_at } = useLiveStep(step);
  return <ElapsedTime since={last_output_at ?? started_at} />;
}

export function CurrentWork({ agent: { step, failure, waiting } }: { agent: Agent }) {
  if (step && !waiting) return <StepLine step={step} />;
  if (!failure) return waiting && <WaitingLine waiting={waiting} />;
  return (
    <span title={failure} className="block truncate text-xs text-bad">
      {failure}
    </span>
  );
}

const WIDE_ONLY_CLASSES = "max-lg:hidden";

interface AgentTableProps {
  agents: Agent[];
  /** Elastic teams. Each is one row, which expands to its agents. */
  teams?: Team[];
  selection?: AgentSelection;
  /** Leaves out the columns of numbers. */
  narrow?: boolean;
}

export function AgentTable({ agents, teams = [], selection, narrow }: AgentTableProps) {
  const [expanded, setExpanded] = useState<string[]>([]);
  const ungrouped = agents.filter((agent) => !teams.some((team) => team.name === agent.team));
  const numberCellClasses = narrow ? "hidden" : "text-end tabular-nums max-lg:hidden";
  const renderCheckbox = (label: string, names: string[]) => {
    const checked = names.every((name) => selection!.names.includes(name));
    const others = selection!.names.filter((name) => !names.includes(name));
    return (
      <input
        type="checkbox"
        aria-label={label}
        checked={checked}
        onChange={() => selection!.onChange(checked ? others : [...others, ...names])}
        className="size-3.5"
      />
    );
  };
  const renderAgent = (agent: Agent, isNested: boolean) => (
    <tr key={agent.id} className="hover:bg-hover has-checked:bg-accent/6">
      {selection && (
        <td>{renderCheckbox(t("Select {name}", { name: agent.name }), [agent.name])}</td>
      )}
      <td>
        <Link
          {...agentLink(agent.name)}
          className={clsx("flex font-medium text-ink hover:underline", isNested && "ps-5")}
        >
          <ActorLabel name={agent.name} />
        </Link>
        <div className="mt-1 empty:hidden md:hidden">
          <CurrentWork agent={agent} />
        </div>
      </td>
      <td>
        <AgentStatus agent={agent} />
      </td>
      <td className={WIDE_ONLY_CLASSES}>
        {agent.worker && (
          <Link {...workerLink(agent.worker)} className="hover:underline">
            {agent.worker}
          </Link>
        )}
      </td>
      <td className="max-md:hidden">
        {agent.step && (
          <Link
            {...conversationLink(agent.step.task ?? agent.step.conversation)}
            className="font-medium text-accent hover:underline"
          >
            {agent.step.task ?? t("Chat")}
          </Link>
        )}
      </td>
      <td className="max-md:hidden">
        <CurrentWork agent={agent} />
      </td>
      <td className={numberCellClasses}>{agent.step && <TimeSinceOutput step={agent.step} />}</td>
      <td className={numberCellClasses}>{agent.queued || ""}</td>
      <td className={numberCellClasses}>
        {totalTokens(agent.usage) > 0 && formatCompactNumber(totalTokens(agent.usage))}
      </td>
    </tr>
  );
  const renderTeam = (team: Team) => {
    const { name, problem } = team;
    const members = agentsOf(team, agents);
    const isExpanded = expanded.includes(name);
    const Chevron = isExpanded ? ChevronDown : ChevronRight;
    const toggle = () =>
      setExpanded(isExpanded ? expanded.filter((other) => other !== name) : [...expanded, name]);
    const tokens = members.reduce((sum, agent) => sum + totalTokens(agent.usage), 0);
    const summary = (
      <>
        {describeWork(team, members)}
        {problem && (
          <span lang="en" title={problem} className="ms-2 text-xs text-warn">
            <InlineCodeText text={problem} />
          </span>
        )}
      </>
    );
    return (
      <Fragment key={name}>
        <tr className="hover:bg-hover">
          {selection && (
            <td>
              {members.length > 0 &&
                renderCheckbox(
                  t("Select {name}", { name }),
                  members.map((agent) => agent.name),
                )}
            </td>
          )}
          <td>
            <button
              type="button"
              aria-expanded={isExpanded}
              onClick={toggle}
              className="flex w-full items-center gap-2 font-medium text-ink"
            >
              <Chevron className="mx-0.5 text-muted" />
              <span className="truncate">{name}</span>
            </button>
            <div className="mt-1 truncate text-xs md:hidden">{summary}</div>
          </td>
          <td className="text-muted">{t("Team of {n}", { n: team.size ?? 0 })}</td>
          <td className={WIDE_ONLY_CLASSES}>
            {[...new Set(members.flatMap((agent) => agent.worker ?? []))].toSorted().join(", ")}
          </td>
          <td className="max-md:hidden" />
          <td className="max-md:hidden">{summary}</td>
          <td className={numberCellClasses} />
          <td className={numberCellClasses}>{team.queued || ""}</td>
          <td className={numberCellClasses}>{tokens > 0 && formatCompactNumber(tokens)}</td>
        </tr>
        {isExpanded && members.toSorted(compareByUrgency).map((agent) => renderAgent(agent, true))}
      </Fragment>
    );
  };
  return (
    <div className="min-h-0 flex-1 overflow-y-auto">
      <table className="w-full table-fixed border-separate border-spacing-0 whitespace-nowrap [&_:is(td,th)]:h-8 [&_:is(td,th)]:truncate [&_:is(td,th)]:border-b [&_:is(td,th)]:px-2 [&_:is(td,th):first-child]:ps-4 [&_:is(td,th):last-child]:pe-5 max-md:[&_td]:h-14 md:[&_:is(td,th):first-child]:ps-5">
        <thead className="sticky top-0 z-10 bg-panel text-start text-xs text-muted [&_th]:font-medium">
          <tr className="*:not-[.text-end]:text-start">
            {selection && (
              <th className="w-11">
                {renderCheckbox(
                  t("Select all"),
                  agents.map((agent) => agent.name),
                )}
              </th>
            )}
            <th className="md:w-44">{t("Agent")}</th>
            <th className="w-30">{t("State")}</th>
            <th className={clsx("w-32", WIDE_ONLY_CLASSES)}>{t("Worker")}</th>
            <th className="w-16 max-md:hidden">{t("Task")}</th>
            <th className="max-md:hidden">{t("Now")}</th>
            <th className={clsx("w-24", numberCellClasses)}>{t("Last output")}</th>
            <th className={clsx("w-18", numberCellClasses)}>{t("Queued")}</th>
            <th className={clsx("w-22", numberCellClasses)}>{t("Tokens")}</th>
          </tr>
        </thead>
        <tbody className="text-soft">
          {teams.map(renderTeam)}
          {ungrouped.toSorted(compareByUrgency).map((agent) => renderAgent(agent, false))}
        </tbody>
      </table>
    </div>
  );
}
