import { useNavigate, useParams } from "@tanstack/react-router";
import { change, useAll, useRead } from "@/api/cache";
import type { Worker } from "@/api/types";
import { AgentTable } from "@/features/agents/AgentTable";
import { NewAgentButton, NoAgents } from "@/features/agents/NewAgent";
import { Sharing } from "@/features/agents/Sharing";
import { PERMISSIONS } from "@/features/agents/words";
import { AuditTrail } from "@/features/settings/AuditTrail";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { confirm } from "@/ui/dialog";
import { Column, Header, Property, Section, Tabs } from "@/ui/layout";
import { Ago, Chip, Status } from "@/ui/marks";
import { Person } from "@/ui/people";
import { Rows } from "@/ui/rows";
import { Loaded } from "@/ui/states";
import { Slots, WorkerState } from "./WorkersPage";

function Profile({ item }: { item: Worker }) {
  return (
    <Column>
      <Section title={t("Machine")}>
        <dl className="card grid gap-x-6 px-4 py-2 md:grid-cols-2">
          <Property label={t("State")}>
            <WorkerState worker={item} />·<Ago at={item.status_since} />
          </Property>
          <Property label={t("Slots")}>
            <Slots worker={item} />
          </Property>
          <Property label={t("Host name")}>{item.hostname}</Property>
          <Property label={t("Platform")}>{item.platform}</Property>
          <Property label={t("Owner")}>
            <Person name={item.owner} />
          </Property>
          <Property label={t("Version")}>{item.version}</Property>
          <Property label={t("Allows")}>{PERMISSIONS[item.max_permission]}</Property>
          {item.labels.length > 0 && (
            <Property label={t("Labels")}>
              {item.labels.map((label) => (
                <Chip key={label}>{label}</Chip>
              ))}
            </Property>
          )}
        </dl>
        {item.skew && (
          <p lang="en" className="mt-2 text-warn">
            {item.skew}
          </p>
        )}
      </Section>
      <Section title={t("Runtimes")} description={t("Only the machine's owner changes these, in worker.toml.")}>
        <Rows none={t("This worker found no agent CLI.")}>
          {item.runtimes.map(({ name, kind, account, detected, problem }) => (
            <li key={name}>
              <div className="min-w-0 flex-1">
                <p className="flex items-center gap-2">
                  <span className="truncate font-medium">{name}</span>
                  <span className="text-muted">
                    {[kind !== name && kind, account, detected && t("found on PATH")].filter(Boolean).join(" · ")}
                  </span>
                </p>
                {problem && <p className="text-xs wrap-anywhere text-bad">{problem}</p>}
              </div>
              <Status tone={problem ? "bad" : "good"} label={problem ? t("Cannot start") : t("Ready")} />
            </li>
          ))}
        </Rows>
      </Section>
    </Column>
  );
}

function Agents({ worker }: { worker: string }) {
  return (
    <Loaded query={useAll("GET /agents", { worker })} empty={<NoAgents worker={worker} />}>
      {(agents) => <AgentTable agents={agents} />}
    </Loaded>
  );
}

function Rotation({ item }: { item: Worker }) {
  return (
    <Section
      title={t("Worker token")}
      description={
        item.rotating
          ? t("The worker takes up its new token when it next connects.")
          : t("Rotating replaces the token that this machine connects with. Its runs go on.")
      }
      action={
        <Button disabled={item.rotating} onClick={() => change("POST /workers/{worker}/rotate", { worker: item.name })}>
          {t("Rotate")}
        </Button>
      }
    />
  );
}

function Management({ item }: { item: Worker }) {
  const navigate = useNavigate();
  const worker = item.name;
  const effect = t("It is shut out for good. Its runs are cut off and its agents fail.");
  const revoke = () =>
    confirm({
      title: t("Revoke {name}?", { name: worker }),
      description: effect,
      action: t("Revoke"),
      onSubmit: async () => {
        await change("POST /workers/{worker}/revoke", { worker });
        await navigate({ to: "/workers" });
      },
    });
  return (
    <Column>
      <Sharing
        item={item}
        warning={t("Whoever may place agents here can run code on this machine.")}
        editable={item.actions.includes("share")}
        save={(changes) => change("PATCH /workers/{worker}", { worker, ...changes })}
      />
      {item.actions.includes("drain") && (
        <Section
          title={item.draining ? t("Nothing new starts here") : t("Drain this worker")}
          description={t("A drained worker finishes what it is running and starts nothing new, as before maintenance.")}
          action={
            <Button onClick={() => change(`POST /workers/{worker}/${item.draining ? "undrain" : "drain"}`, { worker })}>
              {item.draining ? t("Take work again") : t("Drain")}
            </Button>
          }
        />
      )}
      {item.actions.includes("rotate") && <Rotation item={item} />}
      {item.actions.includes("revoke") && (
        <Section
          title={t("Revoke this worker")}
          description={effect}
          action={
            <Button className="text-bad" onClick={revoke}>
              {t("Revoke")}
            </Button>
          }
        />
      )}
    </Column>
  );
}

export function WorkerPage() {
  const { worker } = useParams({ from: "/frame/workers/$worker" });
  return (
    <Loaded query={useRead("GET /workers/{worker}", { worker })}>
      {(item) => (
        <>
          <Header
            parent={{ label: t("Workers"), to: "/workers" }}
            title={item.name}
            detail={<WorkerState worker={item} />}
          >
            {item.actions.includes("place_agent") && <NewAgentButton worker={item.name} />}
          </Header>
          <Tabs
            key={item.id}
            label={item.name}
            tabs={[
              { id: "profile", label: t("Profile"), content: <Profile item={item} /> },
              { id: "agents", label: t("Agents"), content: <Agents worker={item.name} /> },
              { id: "management", label: t("Management"), content: <Management item={item} /> },
              { id: "activity", label: t("Activity"), content: <AuditTrail filter={{ worker: item.name }} /> },
            ]}
          />
        </>
      )}
    </Loaded>
  );
}
