// Where an agent runs, and when its work leaves a worker that is away.
import { change } from "@/api/cache";
import { useWorkers } from "@/api/directory";
import type { Agent } from "@/api/types";
import { t } from "@/i18n";
import { duration } from "@/i18n/format";
import { splitList } from "@/lib/text";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { DurationField, optionsOf, Select, TextField } from "@/ui/form";
import { Property, Section } from "@/ui/layout";
import { Chip } from "@/ui/marks";

interface MoveProps {
  /** Unknown where several agents move. */
  agent?: Agent;
  move: (worker: string | undefined) => Promise<unknown>;
}

export function MoveDialog({ agent, move }: MoveProps) {
  const workers = (useWorkers().data ?? []).filter(
    (it) =>
      it.status === "online" &&
      it.actions.includes("place_agent") &&
      (!agent || (it.name !== agent.worker && it.runtimes.some(({ name }) => name === agent.runtime))),
  );
  return (
    <FormDialog
      title={t("Move to another worker")}
      description={t("The work goes on in a new session. What was not published stays behind.")}
      action={t("Move")}
      onSubmit={({ optional }) => move(optional("worker"))}
    >
      <Select
        name="worker"
        label={t("Worker")}
        defaultValue=""
        options={{
          "": t("The least crowded that fits"),
          ...optionsOf(workers.map((it) => it.name)),
        }}
      />
    </FormDialog>
  );
}

export function Placement({ item }: { item: Agent }) {
  const { name: agent, worker_labels, failover_seconds } = item;
  const edit = (
    <FormDialog
      title={t("When its worker is away")}
      action={t("Save")}
      onSubmit={({ text, seconds }) =>
        change("PATCH /agents/{agent}", {
          agent,
          worker_labels: splitList(text("labels")),
          failover_seconds: seconds("failover"),
        })
      }
    >
      <TextField
        name="labels"
        label={t("Worker labels")}
        hint={t("Separated by commas. Its queued work follows it to any worker that has them all.")}
        defaultValue={worker_labels.join(", ")}
      />
      <DurationField
        name="failover"
        label={t("Move work that has begun after")}
        hint={t("With 0 it moves only on a person's word.")}
        seconds={failover_seconds ?? 0}
      />
    </FormDialog>
  );
  return (
    <Section
      title={t("When its worker is away")}
      action={item.actions.includes("edit") && <Button onClick={() => openDialog(edit)}>{t("[verb]Change")}</Button>}
    >
      <dl className="card px-4 py-2">
        <Property label={t("Queued work")}>
          {worker_labels.length > 0 ? t("Moves to a worker labelled") : t("Waits for it")}
          {worker_labels.map((label) => (
            <Chip key={label}>{label}</Chip>
          ))}
        </Property>
        <Property label={t("Begun work")}>
          {failover_seconds
            ? t("May move after {time}", { time: duration(failover_seconds * 1000) })
            : t("Moves only on a person's word")}
        </Property>
      </dl>
    </Section>
  );
}
