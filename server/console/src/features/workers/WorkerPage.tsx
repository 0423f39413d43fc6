// A worker's page: profile, agents, management and activity.
import { useNavigate, useParams } from "@tanstack/react-router";
import { mutateAndRefresh, useApiQuery, useFullList } from "@/api/cache";
import type { Worker } from "@/api/types";
import { AgentTable } from "@/features/agents/AgentTable";
import { PERMISSION_LABELS } from "@/features/agents/labels";
import { NewAgentButton, NoAgentsState } from "@/features/agents/NewAgentButton";
import { SharingSection } from "@/features/agents/SharingSection";
import { AuditTrail } from "@/features/events/AuditTrail";
import { WorkerWarmFolders } from "@/features/repositories/WarmFolders";
import { t } from "@/i18n";
import { formatBytes } from "@/i18n/format";
import { ActorLabel } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { openConfirmDialog } from "@/ui/dialog";
import { Chip, Status } from "@/ui/indicators";
import { InlineCodeText } from "@/ui/InlineCodeText";
import { Column, PageHeader, Property, Section, Tabs } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";
import { RelativeTime } from "@/ui/time";
import { SlotUsage, WorkerState } from "./WorkersPage";

function describeSandbox({ sandbox_problem, sandbox_required }: Worker) {
  if (sandbox_problem) return t("Not available");
  return sandbox_required ? t("Required for all work") : t("[sandbox]Available");
}

function WorkerProfile({ worker }: { worker: Worker }) {
  return (
    <Column>
      <Section title={t("Machine")}>
        <dl className="card grid gap-x-6 px-4 py-2 md:grid-cols-2">
          <Property label={t("State")}>
            <WorkerState worker={worker} />·<RelativeTime at={worker.status_since} />
          </Property>
          <Property label={t("Slots")}>
            <SlotUsage worker={worker} />
          </Property>
          {worker.memory_bytes !== null && (
            <Property label={t("[machine]Memory")}>
              {t("About {free} of {total} available", {
                free: formatBytes(worker.available_memory_bytes ?? 0),
                total: formatBytes(worker.memory_bytes),
              })}
            </Property>
          )}
          <Property label={t("Host name")}>{worker.hostname}</Property>
          <Property label={t("Platform")}>{worker.platform}</Property>
          <Property label={t("Owner")}>
            <ActorLabel name={worker.owner} />
          </Property>
          <Property label={t("Version")}>{worker.version}</Property>
          <Property label={t("Allows")}>{PERMISSION_LABELS[worker.max_permission]}</Property>
          <Property label={t("Sandbox")}>{describeSandbox(worker)}</Property>
          <Property label={t("Capabilities")}>
            {worker.capabilities?.map((capability) => (
              <Chip key={capability}>{capability}</Chip>
            ))}
          </Property>
          {worker.labels.length > 0 && (
            <Property label={t("Labels")}>
              {worker.labels.map((label) => (
                <Chip key={label}>{label}</Chip>
              ))}
            </Property>
          )}
        </dl>
        {worker.sandbox_problem && (
          <p lang="en" className="mt-2 wrap-anywhere whitespace-pre-wrap text-warn">
            <InlineCodeText text={worker.sandbox_problem} />
          </p>
        )}
        {worker.skew && (
          <p lang="en" className="mt-2 text-warn">
            {worker.skew}
          </p>
        )}
      </Section>
      <Section
        title={t("Runtimes")}
        description={t("Only the machine's owner can change these, in worker.toml.")}
      >
        <RowList emptyText={t("This worker found no agent CLI.")}>
          {worker.runtimes.map(({ name, kind, account, detected, problem }) => (
            <li key={name}>
              <div className="min-w-0 flex-1">
                <p className="flex items-center gap-2">
                  <span className="truncate font-medium">{name}</span>
                  <span className="text-muted">
                    {[kind !== name && kind, account, detected && t("found on PATH")]
                      .filter(Boolean)
                      .join(" · ")}
                  </span>
                </p>
                {problem && <p className="text-xs wrap-anywhere text-bad">{problem}</p>}
              </div>
              <Status
                tone={problem ? "bad" : "good"}
                label={problem ? t("Cannot start") : t("Ready")}
              />
            </li>
          ))}
        </RowList>
      </Section>
      <WorkerWarmFolders worker={worker.name} />
    </Column>
  );
}

function WorkerAgents({ worker }: { worker: string }) {
  return (
    <QueryResult
      query={useFullList("GET /agents", { worker })}
      empty={<NoAgentsState worker={worker} />}
    >
      {(agents) => <AgentTable agents={agents} />}
    </QueryResult>
  );
}

function TokenRotationSection({ worker }: { worker: Worker }) {
  return (
    <Section
      title={t("Worker token")}
      description={
        worker.rotating
          ? t("The worker switches to its new token when it next connects.")
          : t("Rotating replaces the token that this worker uses to connect. Its runs continue.")
      }
      action={
        <Button
          disabled={worker.rotating}
          onClick={() => mutateAndRefresh("POST /workers/{worker}/rotate", { worker: worker.name })}
        >
          {t("Rotate")}
        </Button>
      }
    />
  );
}

function WorkerManagement({ worker }: { worker: Worker }) {
  const navigate = useNavigate();
  const workerName = worker.name;
  const revokeWarning = t(
    "The worker loses access permanently. Its runs are cut off and its agents fail.",
  );
  const confirmRevoke = () =>
    openConfirmDialog({
      title: t("Revoke {name}?", { name: workerName }),
      description: revokeWarning,
      submitLabel: t("Revoke"),
      onSubmit: async () => {
        await mutateAndRefresh("POST /workers/{worker}/revoke", { worker: workerName });
        await navigate({ to: "/workers" });
      },
    });
  return (
    <Column>
      <SharingSection
        resource={worker}
        warning={t("Anyone who can place agents on this worker can run code on its machine.")}
        editable={worker.actions.includes("share")}
        onSave={(changes) =>
          mutateAndRefresh("PATCH /workers/{worker}", { worker: workerName, ...changes })
        }
      />
      {worker.actions.includes("drain") && (
        <Section
          title={
            worker.draining ? t("This worker is not accepting new work") : t("Drain this worker")
          }
          description={t(
            "A drained worker finishes its current runs and starts no new ones. Use this before maintenance.",
          )}
          action={
            <Button
              onClick={() =>
                mutateAndRefresh(
                  `POST /workers/{worker}/${worker.draining ? "undrain" : "drain"}`,
                  { worker: workerName },
                )
              }
            >
              {worker.draining ? t("Accept work again") : t("Drain")}
            </Button>
          }
        />
      )}
      {worker.actions.includes("rotate") && <TokenRotationSection worker={worker} />}
      {worker.actions.includes("revoke") && (
        <Section
          title={t("Revoke this worker")}
          description={revokeWarning}
          action={
            <Button className="text-bad" onClick={confirmRevoke}>
              {t("Revoke")}
            </Button>
          }
        />
      )}
    </Column>
  );
}

export function WorkerPage() {
  const { worker: workerName } = useParams({ from: "/shell/workers/$worker" });
  return (
    <QueryResult query={useApiQuery("GET /workers/{worker}", { worker: workerName })}>
      {(worker) => (
        <>
          <PageHeader
            parent={{ label: t("Workers"), to: "/workers" }}
            title={worker.name}
            detail={<WorkerState worker={worker} />}
          >
            {worker.actions.includes("place_agent") && <NewAgentButton worker={worker.name} />}
          </PageHeader>
          <Tabs
            key={worker.id}
            label={worker.name}
            tabs={[
              { id: "profile", label: t("Profile"), content: <WorkerProfile worker={worker} /> },
              { id: "agents", label: t("Agents"), content: <WorkerAgents worker={worker.name} /> },
              {
                id: "management",
                label: t("Management"),
                content: <WorkerManagement worker={worker} />,
              },
              {
                id: "activity",
                label: t("Activity"),
                content: <AuditTrail filter={{ worker: worker.name }} />,
              },
            ]}
          />
        </>
      )}
    </QueryResult>
  );
}
