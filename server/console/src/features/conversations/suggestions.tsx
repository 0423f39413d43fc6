// The composer's suggestions after `@`, `#` and `/`.
import { Hash, SquareSlash } from "lucide-react";
import { useApiQuery, useFullList } from "@/api/cache";
import { ISSUE_STATE_STYLES } from "@/features/issues/labels";
import { TASK_STATE_STYLES } from "@/features/tasks/labels";
import { StateIcon } from "@/features/tasks/StateIcon";
import { useActorChoices } from "@/ui/actors";
import type { Choice } from "@/ui/Picker";
import type { Completion } from "./completion";

/** Each choice's value is the text to insert. */
export function useSuggestions(conversation: string, completion: Completion | undefined): Choice[] {
  const wantsReferences = completion?.prefix === "#";
  const actors = useActorChoices();
  const channels = useFullList("GET /channels", {}, { enabled: wantsReferences }).data ?? [];
  const tasks =
    useApiQuery("GET /tasks", { limit: 200 }, { enabled: wantsReferences }).data?.items ?? [];
  const issues =
    useApiQuery("GET /issues", { limit: 200 }, { enabled: wantsReferences }).data?.items ?? [];
  const commands =
    useApiQuery(
      "GET /conversations/{conversation}/commands",
      { conversation },
      { enabled: completion?.prefix === "/" },
    ).data?.items ?? [];
  if (!completion) return [];

  const query = completion.query.toLowerCase();
  if (completion.prefix === "/") {
    return commands
      .filter((command) => command.name.startsWith(query))
      .map(({ name, argument, description }) => ({
        value: `/${name}`,
        label: `/${name} ${argument}`.trim(),
        hint: description,
        icon: <SquareSlash className="text-muted" />,
      }));
  }
  const prefixScore = (choice: Choice) => Number(choice.label.toLowerCase().startsWith(query));
  const bestMatches = (choices: Choice[], limit: number) =>
    choices
      .filter((choice) =>
        `${choice.label} ${wantsReferences ? (choice.hint ?? "") : ""}`
          .toLowerCase()
          .includes(query),
      )
      .toSorted((a, b) => prefixScore(b) - prefixScore(a))
      .slice(0, limit);

  if (!wantsReferences) {
    return bestMatches(actors, 8).map((choice) => ({ ...choice, value: `@${choice.value}` }));
  }
  return [
    ...bestMatches(
      channels.map(({ name }) => ({
        value: `#${name}`,
        label: name,
        icon: <Hash className="text-muted" />,
      })),
      3,
    ),
    ...bestMatches(
      tasks.map(({ key, title, state }) => ({
        value: key,
        label: key,
        hint: title,
        icon: <StateIcon stateStyle={TASK_STATE_STYLES[state]} />,
      })),
      4,
    ),
    ...bestMatches(
      issues.map(({ key, title, state }) => ({
        value: key,
        label: key,
        hint: title,
        icon: <StateIcon stateStyle={ISSUE_STATE_STYLES[state]} />,
      })),
      3,
    ),
  ];
}
