// Picker choices for teams.
import { UsersRound } from "lucide-react";
import { useTeams } from "@/api/sharedQueries";
import { t } from "@/i18n";
import type { Choice } from "@/ui/Picker";

export const TeamIcon = () => <UsersRound className="mx-0.5 text-muted" />;

/** List these first: an elastic team's name also matches each of its agents, up to 200. */
export const useTeamChoices = (): Choice[] =>
  (useTeams().data ?? []).map(({ name }) => ({
    value: name,
    label: name,
    icon: <TeamIcon />,
    hint: t("Team"),
  }));
