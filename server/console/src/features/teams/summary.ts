// One line about a team's agents.
import type { Agent, Team } from "@/api/types";
import { needsUserAction } from "@/features/runs/waitReasons";
import { t } from "@/i18n";

export const agentsOf = ({ name, agents }: Team, all: Agent[]) =>
  all.filter((agent) => agent.team === name || agents.includes(agent.name));

/** Such as "3 of 4 working · 1 leaving". */
export function describeWork({ size, agents, elastic }: Team, members: Agent[]) {
  const working = members.filter(
    (agent) => agent.availability === "busy" && agents.includes(agent.name),
  ).length;
  const stalled = members.filter(
    ({ failure, waiting }) => failure !== null || (waiting && needsUserAction(waiting)),
  ).length;
  const leaving = elastic?.leaving.length ?? 0;
  return [
    t("{n} of {total} working", { n: working, total: size ?? agents.length }),
    stalled > 0 && t("{n} needs a person|{n} need a person", { n: stalled }),
    leaving > 0 && t("{n} leaving", { n: leaving }),
  ]
    .filter(Boolean)
    .join(" · ");
}
