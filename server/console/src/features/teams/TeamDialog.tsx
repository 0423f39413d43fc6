// The dialog that creates or edits a team, of chosen agents or from a role and a size.
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { useAgents, useRoles, useWorkers } from "@/api/sharedQueries";
import type { Input, Team } from "@/api/types";
import { KeyValueField, useKeyValueEntries } from "@/features/agents/KeyValueField";
import { t } from "@/i18n";
import { splitCommaList } from "@/lib/text";
import { FormDialog } from "@/ui/dialog";
import {
  Checkbox,
  Checkboxes,
  DurationField,
  NameField,
  Select,
  TextField,
  toOptions,
  type FormValues,
} from "@/ui/form";

const MAX_SIZE = 200;

type Settings = Omit<Input<"PATCH /teams/{team}">, "team">;

function AgentsField({ team }: { team?: Team }) {
  const candidates = (useAgents().data ?? [])
    .filter((agent) => agent.actions.includes("direct") && !agent.team)
    .map((agent) => agent.name);
  return (
    <Checkboxes
      name="agents"
      label={t("Agents")}
      emptyText={t("No agents yet")}
      values={[...new Set([...(team?.agents ?? []), ...candidates])].toSorted()}
      checked={team?.agents}
    />
  );
}

function ElasticFields({ team }: { team?: Team }) {
  const elastic = team?.elastic;
  const [roleName, setRoleName] = useState(team?.role ?? "coder");
  const roles = useRoles().data;
  const workers = useWorkers().data;
  if (!roles || !workers) return null;
  const role = roles.find((candidate) => candidate.name === roleName);
  const offered = workers
    .filter((worker) => worker.actions.includes("place_agent"))
    .flatMap((worker) => worker.runtimes.map(({ name }) => name));
  const canFollowRole = Boolean(role?.runtime) || (team?.role === roleName && !elastic?.runtime);
  return (
    <>
      <div className="grid gap-4 md:grid-cols-2">
        <Select
          name="role"
          label={t("Role")}
          hint={role?.description}
          options={toOptions(roles.map(({ name }) => name))}
          value={roleName}
          onChange={(event) => setRoleName(event.target.value)}
        />
        <TextField
          name="size"
          label={t("Size")}
          hint={t("Agents that leave finish their work first.")}
          type="number"
          min={0}
          max={MAX_SIZE}
          required
          defaultValue={team?.size ?? 4}
        />
        <Select
          key={roleName}
          name="runtime"
          label={t("Runtime")}
          options={{
            ...(canFollowRole && { "": t("Same as the role") }),
            ...toOptions(elastic?.runtime ? [elastic.runtime, ...offered] : offered),
          }}
          defaultValue={elastic?.runtime ?? undefined}
        />
        <TextField
          name="labels"
          label={t("Worker labels")}
          hint={t("Comma-separated.")}
          defaultValue={elastic?.worker_labels.join(", ")}
        />
      </div>
      <DurationField
        name="failover"
        label={t("Move started work after")}
        hint={t("With 0, started work moves only when someone moves it.")}
        seconds={elastic?.failover_seconds ?? 0}
      />
      <Checkbox
        name="shared"
        label={t("Everyone may give the team work")}
        defaultChecked={elastic?.shared}
      />
      <TextField
        name="people"
        label={t("Otherwise, only you and these people")}
        hint={t("Comma-separated.")}
        defaultValue={elastic?.shared_with.join(", ")}
      />
    </>
  );
}

const readElastic = ({ text, seconds, checked }: FormValues): Settings => ({
  role: text("role"),
  size: Number(text("size")),
  runtime: text("runtime"),
  worker_labels: splitCommaList(text("labels")),
  failover_seconds: seconds("failover"),
  shared: checked("shared"),
  shared_with: splitCommaList(text("people")),
});

/** Naming the role would apply someone else's edit of it, and an admin may change only the size. */
function onlyChanged(settings: Settings, { role, size, elastic }: Team): Settings {
  const current: Record<string, unknown> = {
    ...elastic,
    role,
    size,
    runtime: elastic?.runtime ?? "",
    failover_seconds: elastic?.failover_seconds ?? 0,
  };
  return Object.fromEntries(
    Object.entries(settings).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(current[name]),
    ),
  );
}

export function TeamDialog({ team }: { team?: Team }) {
  const [isElastic, setIsElastic] = useState(team ? Boolean(team.elastic) : true);
  const env = useKeyValueEntries(team?.elastic?.env);
  const submit = (values: FormValues) => {
    const settings = isElastic
      ? { ...readElastic(values), env: env.read() }
      : { agents: values.list("agents") };
    if (!team) return mutateAndRefresh("POST /teams", { ...settings, name: values.text("name") });
    const changes = isElastic ? onlyChanged(settings, team) : settings;
    return mutateAndRefresh("PATCH /teams/{team}", { ...changes, team: team.name });
  };
  return (
    <FormDialog
      wide
      title={team ? t("Edit {name}", { name: team.name }) : t("New team")}
      submitLabel={team ? t("Save") : t("Create team")}
      onSubmit={submit}
    >
      {!team && (
        <div className="grid gap-4 md:grid-cols-2">
          <NameField placeholder="coders" />
          <Select
            label={t("Members")}
            options={{ elastic: t("Made from a role"), chosen: t("Existing agents") }}
            onChange={(event) => setIsElastic(event.target.value === "elastic")}
          />
        </div>
      )}
      {isElastic ? <ElasticFields team={team} /> : <AgentsField team={team} />}
      {isElastic && (
        <KeyValueField owner={team?.elastic?.owner} addLabel={t("Add a variable")} settings={env} />
      )}
    </FormDialog>
  );
}
