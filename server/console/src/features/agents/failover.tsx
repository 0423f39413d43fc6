// Moving an agent to another worker, and its failover settings for when its worker is offline.
import { mutateAndRefresh } from "@/api/cache";
import { useWorkers } from "@/api/sharedQueries";
import type { Agent } from "@/api/types";
import { t } from "@/i18n";
import { formatDuration } from "@/i18n/format";
import { splitCommaList } from "@/lib/text";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { DurationField, Select, TextField, toOptions } from "@/ui/form";
import { Chip } from "@/ui/indicators";
import { Property, Section } from "@/ui/layout";
import { hasOwnSettings } from "./labels";

interface MoveDialogProps {
  /** Undefined when several agents are moved. */
  agent?: Agent;
  onMove: (worker: string | undefined) => Promise<unknown>;
}

export function MoveDialog({ agent, onMove }: MoveDialogProps) {
  const workers = (useWorkers().data ?? []).filter(
    (worker) =>
      worker.status === "online" &&
      worker.actions.includes("place_agent") &&
      (!agent ||
        (worker.name !== agent.worker &&
          worker.runtimes.some(({ name }) => name === agent.runtime))),
  );
  return (
    <FormDialog
      title={t("Move to another worker")}
      description={t(
        "Work continues in a new session. Unpublished changes stay on the old worker.",
      )}
      submitLabel={t("Move")}
      onSubmit={({ optional }) => onMove(optional("worker"))}
    >
      <Select
        name="worker"
        label={t("Worker")}
        defaultValue=""
        options={{
          "": t("Least busy eligible worker"),
          ...toOptions(workers.map((worker) => worker.name)),
        }}
      />
    </FormDialog>
  );
}

export function FailoverSection({ agent }: { agent: Agent }) {
  const { name: agentName, worker_labels, failover_seconds } = agent;
  const editDialog = (
    <FormDialog
      title={t("When the worker is offline")}
      submitLabel={t("Save")}
      onSubmit={({ text, seconds }) =>
        mutateAndRefresh("PATCH /agents/{agent}", {
          agent: agentName,
          worker_labels: splitCommaList(text("labels")),
          failover_seconds: seconds("failover"),
        })
      }
    >
      <TextField
        name="labels"
        label={t("Worker labels")}
        hint={t("Comma-separated. Queued work can move to any worker that has all these labels.")}
        defaultValue={worker_labels.join(", ")}
      />
      <DurationField
        name="failover"
        label={t("Move started work after")}
        hint={t("With 0, started work moves only when someone moves it.")}
        seconds={failover_seconds ?? 0}
      />
    </FormDialog>
  );
  return (
    <Section
      title={t("When the worker is offline")}
      action={
        hasOwnSettings(agent) && (
          <Button onClick={() => openDialog(editDialog)}>{t("[verb]Change")}</Button>
        )
      }
    >
      <dl className="card px-4 py-2">
        <Property label={t("Queued work")}>
          {worker_labels.length > 0
            ? t("Moves to a worker with the labels")
            : t(agent.team ? "Moves to another worker" : "Waits for the worker")}
          {worker_labels.map((label) => (
            <Chip key={label}>{label}</Chip>
          ))}
        </Property>
        <Property label={t("Started work")}>
          {failover_seconds
            ? t("May move after {time}", { time: formatDuration(failover_seconds * 1000) })
            : t("Moves only manually")}
        </Property>
      </dl>
    </Section>
  );
}
