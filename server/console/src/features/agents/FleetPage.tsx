import { Play, CircleStop } from "lucide-react";
import { useState } from "react";
import { change, useAll } from "@/api/cache";
import { RolesTab } from "@/features/roles/RolesTab";
import { SkillsTab } from "@/features/roles/SkillsTab";
import { TeamsTab } from "@/features/teams/TeamsTab";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { confirm } from "@/ui/dialog";
import { Checkbox } from "@/ui/form";
import { Header, Tabs } from "@/ui/layout";
import { Loaded } from "@/ui/states";
import { attempt } from "@/ui/toast";
import { AgentTable } from "./AgentTable";
import { NewAgentButton, NoAgents } from "./NewAgent";

export function FleetPage() {
  const [archived, setArchived] = useState(false);
  const [names, set] = useState<string[]>([]);
  const query = useAll("GET /agents", archived ? { archived } : {}, { keep: true });
  const agents = query.data ?? [];

  const able = (action: "start" | "stop") =>
    agents.filter((it) => names.includes(it.name) && it.actions.includes(action));
  const apply = async (action: "start" | "stop") => {
    await Promise.all(
      able(action).map(({ name }) => attempt(change(`POST /agents/{agent}/${action}`, { agent: name }))),
    );
    set([]);
  };
  const stop = () =>
    confirm({
      title: t("Stop {n} agent?|Stop {n} agents?", { n: able("stop").length }),
      description: t("Running work is interrupted. It waits, and resumes on the next start."),
      action: t("Stop"),
      onSubmit: () => apply("stop"),
    });

  const table = (
    <>
      <Loaded query={query} empty={<NoAgents />}>
        {() => <AgentTable agents={agents} selection={{ names, set }} />}
      </Loaded>
      <div className="flex h-10 shrink-0 items-center border-t px-4 text-muted md:px-5 [&_span]:font-normal">
        <Checkbox label={t("Show archived agents")} checked={archived} onChange={() => setArchived(!archived)} />
      </div>
    </>
  );
  const working = agents.filter((it) => it.availability === "busy").length;
  return (
    <>
      <Header
        title={t("Fleet")}
        detail={
          agents.length > 0 && (
            <span className="truncate">{t("{n} of {most} working", { n: working, most: agents.length })}</span>
          )
        }
      >
        {names.length > 0 ? (
          <>
            <Button icon={Play} disabled={able("start").length === 0} onClick={() => apply("start")}>
              {t("Start")}
            </Button>
            <Button icon={CircleStop} disabled={able("stop").length === 0} onClick={stop}>
              {t("Stop")}
            </Button>
          </>
        ) : (
          <NewAgentButton />
        )}
      </Header>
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
