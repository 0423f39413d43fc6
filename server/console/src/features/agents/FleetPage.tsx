// The Fleet page: agents, teams, roles and skills.
import { CircleStop, Play } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh, useFullList } from "@/api/cache";
import { useTeams } from "@/api/sharedQueries";
import { RolesTab } from "@/features/roles/RolesTab";
import { SkillsTab } from "@/features/skills/SkillsTab";
import { TeamsTab } from "@/features/teams/TeamsTab";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { openConfirmDialog } from "@/ui/dialog";
import { Checkbox } from "@/ui/form";
import { PageHeader, Tabs } from "@/ui/layout";
import { QueryResult } from "@/ui/states";
import { toastOnError } from "@/ui/toast";
import { AgentTable } from "./AgentTable";
import { NewAgentButton, NoAgentsState } from "./NewAgentButton";

export function FleetPage() {
  const [archived, setArchived] = useState(false);
  const [selectedNames, setSelectedNames] = useState<string[]>([]);
  const query = useFullList("GET /agents", archived ? { archived } : {}, { keepPrevious: true });
  const agents = query.data ?? [];
  const teams = (useTeams().data ?? []).filter((team) => team.elastic);

  const selectedAgentsAllowing = (action: "start" | "stop") =>
    agents.filter((agent) => selectedNames.includes(agent.name) && agent.actions.includes(action));
  const applyToSelected = async (action: "start" | "stop") => {
    await Promise.all(
      selectedAgentsAllowing(action).map(({ name }) =>
        toastOnError(mutateAndRefresh(`POST /agents/{agent}/${action}`, { agent: name })),
      ),
    );
    setSelectedNames([]);
  };
  const confirmStop = () =>
    openConfirmDialog({
      title: t("Stop {n} agent?|Stop {n} agents?", { n: selectedAgentsAllowing("stop").length }),
      description: t("Running work is interrupted, and resumes when the agent starts again."),
      submitLabel: t("Stop"),
      onSubmit: () => applyToSelected("stop"),
    });

  const table = (
    <>
      <QueryResult query={query} empty={teams.length > 0 ? undefined : <NoAgentsState />}>
        {() => (
          <AgentTable
            agents={agents}
            teams={teams}
            selection={{ names: selectedNames, onChange: setSelectedNames }}
          />
        )}
      </QueryResult>
      <div className="flex h-10 shrink-0 items-center border-t px-4 text-muted md:px-5 [&_span]:font-normal">
        <Checkbox
          label={t("Show archived agents")}
          checked={archived}
          onChange={() => setArchived(!archived)}
        />
      </div>
    </>
  );
  const busyCount = agents.filter((agent) => agent.availability === "busy").length;
  return (
    <>
      <PageHeader
        title={t("Fleet")}
        detail={
          agents.length > 0 && (
            <span className="truncate">
              {t("{n} of {total} working", { n: busyCount, total: agents.length })}
            </span>
          )
        }
      >
        {selectedNames.length > 0 ? (
          <>
            <Button
              icon={Play}
              disabled={selectedAgentsAllowing("start").length === 0}
              onClick={() => applyToSelected("start")}
            >
              {t("Start")}
            </Button>
            <Button
              icon={CircleStop}
              disabled={selectedAgentsAllowing("stop").length === 0}
              onClick={confirmStop}
            >
              {t("Stop")}
            </Button>
          </>
        ) : (
          <NewAgentButton />
        )}
      </PageHeader>
      <Tabs
        label={t("Fleet")}
        tabs={[
          { id: "agents", label: t("Agents"), content: table },
          { id: "teams", label: t("Teams"), content: <TeamsTab /> },
          { id: "roles", label: t("Roles"), content: <RolesTab /> },
          { id: "skills", label: t("Skills"), content: <SkillsTab /> },
        ]}
      />
    </>
  );
}
