// Picker choices for assignees and reviewers.
import { useAgents } from "@/api/sharedQueries";
import { useActorChoices } from "@/ui/actors";

/** Returns all people, plus the agents that the current user may direct. */
export function useAssigneeChoices(current?: string | null) {
  const agents = useAgents().data ?? [];
  const canDirect = (name: string) =>
    agents.some((agent) => agent.name === name && agent.actions.includes("direct"));
  return useActorChoices(
    (actor) => actor.kind === "person" || actor.name === current || canDirect(actor.name),
  );
}
