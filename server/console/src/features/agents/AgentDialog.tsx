// The dialog that creates or edits an agent.
import { Server } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { useRoles, useWorkers } from "@/api/sharedQueries";
import type { Agent, Permission } from "@/api/types";
import { AddWorkerButton } from "@/features/workers/AddWorkerDialog";
import { t } from "@/i18n";
import { Dialog, FormDialog } from "@/ui/dialog";
import { NameField, Select, TextArea, toOptions, type FormValues } from "@/ui/form";
import { EmptyState } from "@/ui/states";
import { PERMISSION_LABELS } from "./labels";
import { ModelFields } from "./modelFields";

interface AgentDialogProps {
  agent?: Agent;
  /** The initial worker of a new agent. */
  worker?: string;
  role?: string;
}

export function AgentDialog({
  agent,
  worker: initialWorker,
  role: initialRole = "",
}: AgentDialogProps) {
  const [roleName, setRoleName] = useState(initialRole);
  const roles = useRoles().data ?? [];
  const role = roles.find((candidate) => candidate.name === roleName);
  const defaults = agent ?? role;
  const [workerName, setWorkerName] = useState(agent?.worker ?? initialWorker);
  const workers = useWorkers().data?.filter(
    (candidate) => candidate.actions.includes("place_agent") || candidate.name === agent?.worker,
  );
  if (!workers) return null;
  const worker =
    workers.find((candidate) => candidate.name === workerName) ??
    workers.find((candidate) => candidate.status === "online") ??
    workers[0];
  if (!worker) {
    return (
      <Dialog title={t("New agent")}>
        <EmptyState icon={Server} title={t("An agent needs a worker")} action={<AddWorkerButton />}>
          {t("A worker is a machine where agents run, using the logins and tools installed on it.")}
        </EmptyState>
      </Dialog>
    );
  }

  const submit = ({ text }: FormValues) => {
    const permission = text("permission") as Permission;
    const instructions = text("instructions");
    const runtime = text("runtime");
    if (!agent) {
      return mutateAndRefresh("POST /agents", {
        name: text("name"),
        worker: worker.name,
        role: role?.name,
        runtime,
        model: text("model"),
        effort: text("effort"),
        instructions,
        permission,
      });
    }
    // The server refuses to move a running agent, so send these fields only if they changed.
    const placement = (worker.name !== agent.worker || runtime !== agent.runtime) && {
      worker: worker.name,
      runtime,
    };
    return mutateAndRefresh("PATCH /agents/{agent}", {
      agent: agent.name,
      model: text("model"),
      effort: text("effort"),
      instructions,
      permission,
      ...placement,
    });
  };

  // A select whose value is missing from its options falls back to the first option, and saving
  // would then change the value silently. So the current values are always included.
  const levels = Object.entries(PERMISSION_LABELS);
  const highest = levels.findIndex(([level]) => level === worker.max_permission);
  const permissionOptions = levels.filter(
    ([level], index) => index <= highest || level === defaults?.permission,
  );
  const canUseAuto =
    !worker.sandbox_problem && permissionOptions.some(([level]) => level === "auto");
  // A role's permission is kept, unless it is only the API's default.
  const isChosen = agent !== undefined || (role !== undefined && role.permission !== "edits");
  const initialPermission = canUseAuto && !isChosen ? "auto" : (defaults?.permission ?? "edits");
  const runtimeOptions = {
    ...(agent?.worker === worker.name && toOptions([agent.runtime])),
    ...Object.fromEntries(
      worker.runtimes.map(({ name, problem }) => [name, problem ? `${name} (${problem})` : name]),
    ),
  };
  return (
    <FormDialog
      wide
      title={agent ? t("Edit {name}", { name: agent.name }) : t("New agent")}
      submitLabel={agent ? t("Save") : t("Create agent")}
      onSubmit={submit}
    >
      {!agent && (
        <div className="grid gap-4 md:grid-cols-2">
          <NameField
            hint={t("Use this name to mention the agent and assign tasks to it.")}
            placeholder="builder"
          />
          <Select
            label={t("Role")}
            hint={role?.description}
            options={{ "": t("None"), ...toOptions(roles.map((option) => option.name)) }}
            value={roleName}
            onChange={(event) => setRoleName(event.target.value)}
          />
        </div>
      )}
      <div key={role?.name} className="grid gap-4 md:grid-cols-2">
        <Select
          label={t("Worker")}
          options={toOptions(workers.map((option) => option.name))}
          value={worker.name}
          onChange={(event) => setWorkerName(event.target.value)}
        />
        <Select
          name="runtime"
          label={t("Runtime")}
          required
          hint={worker.runtimes.length === 0 ? t("This worker found no agent CLI.") : undefined}
          options={runtimeOptions}
          defaultValue={defaults?.runtime ?? undefined}
        />
        <ModelFields initial={defaults} />
        <Select
          key={agent ? undefined : initialPermission}
          name="permission"
          label={t("Allowed without approval")}
          options={Object.fromEntries(permissionOptions)}
          hint={
            worker.sandbox_problem
              ? t("This worker has no sandbox. Its page gives the remedy.")
              : undefined
          }
          defaultValue={initialPermission}
        />
      </div>
      <TextArea
        key={`of ${role?.name}`}
        name="instructions"
        label={t("Instructions")}
        placeholder={t(
          "Instructions for every task, such as the agent's role and your conventions.",
        )}
        defaultValue={defaults?.instructions}
      />
    </FormDialog>
  );
}
