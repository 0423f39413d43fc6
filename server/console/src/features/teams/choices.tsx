// Picker choices for teams.
import { UsersRound } from "lucide-react";
import { useTeams } from "@/api/sharedQueries";
import { t } from "@/i18n";
import type { Choice } from "@/ui/Picker";

export const TeamIcon = () => <UsersRound className="mx-0.5 text-muted" />;

export const useTeamChoices = (): Choice[] =>
  (useTeams().data ?? []).map(({ name }) => ({
    value: name,
    label: name,
    icon: <TeamIcon />,
    hint: t("Team"),
  }));
