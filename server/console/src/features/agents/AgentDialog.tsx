// Creating an agent, and editing one.
import { Server } from "lucide-react";
import { useState } from "react";
import { change } from "@/api/cache";
import { useRoles, useWorkers } from "@/api/directory";
import type { Agent, Permission } from "@/api/types";
import { AddWorkerButton } from "@/features/workers/AddWorker";
import { t } from "@/i18n";
import { Dialog, FormDialog } from "@/ui/dialog";
import { NameField, optionsOf, Select, TextArea, TextField, type Values } from "@/ui/form";
import { Empty } from "@/ui/states";
import { PERMISSIONS } from "./words";

interface Props {
  agent?: Agent;
  /** For a new one, to begin with. */
  worker?: string;
  role?: string;
}

export function AgentDialog({ agent, worker: initial, role: initialRole = "" }: Props) {
  const [roleName, pickRole] = useState(initialRole);
  const roles = useRoles().data ?? [];
  const role = roles.find((it) => it.name === roleName);
  const start = agent ?? role;
  const [picked, pick] = useState(agent?.worker ?? initial);
  const workers = useWorkers().data?.filter((it) => it.actions.includes("place_agent") || it.name === agent?.worker);
  if (!workers) return null;
  const worker = workers.find((it) => it.name === picked) ?? workers.find((it) => it.status === "online") ?? workers[0];
  if (!worker) {
    return (
      <Dialog title={t("New agent")}>
        <Empty icon={Server} title={t("An agent needs a worker")} action={<AddWorkerButton />}>
          {t("A worker is a machine of yours where agents run, with the logins and tools that are already there.")}
        </Empty>
      </Dialog>
    );
  }

  const submit = ({ text }: Values) => {
    const permission = text("permission") as Permission;
    const [instructions, runtime] = [text("instructions"), text("runtime")];
    if (!agent)
      return change("POST /agents", {
        name: text("name"),
        worker: worker.name,
        role: role?.name,
        runtime,
        model: text("model"),
        instructions,
        permission,
      });
    // Moving is refused while it runs, so it is asked for only when it is meant.
    const move = (worker.name !== agent.worker || runtime !== agent.runtime) && { worker: worker.name, runtime };
    return change("PATCH /agents/{agent}", {
      agent: agent.name,
      model: text("model"),
      instructions,
      permission,
      ...move,
    });
  };

  // A field whose value is not on offer falls to its first option, and saving would then change it unasked.
  const levels = Object.entries(PERMISSIONS);
  const highest = levels.findIndex(([level]) => level === worker.max_permission);
  const offered = levels.filter(([level], index) => index <= highest || level === start?.permission);
  const runtimes = {
    ...(agent?.worker === worker.name && optionsOf([agent.runtime])),
    ...Object.fromEntries(worker.runtimes.map(({ name, problem }) => [name, problem ? `${name} (${problem})` : name])),
  };
  return (
    <FormDialog
      wide
      title={agent ? t("Edit {name}", { name: agent.name }) : t("New agent")}
      action={agent ? t("Save") : t("Create agent")}
      onSubmit={submit}
    >
      {!agent && (
        <div className="grid gap-4 md:grid-cols-2">
          <NameField hint={t("People mention it and assign tasks to it by this name.")} placeholder="builder" />
          <Select
            label={t("Role")}
            hint={role?.description}
            options={{ "": t("None"), ...optionsOf(roles.map((it) => it.name)) }}
            value={roleName}
            onChange={(event) => pickRole(event.target.value)}
          />
        </div>
      )}
      <div key={role?.name} className="grid gap-4 md:grid-cols-2">
        <Select
          label={t("Worker")}
          options={optionsOf(workers.map((it) => it.name))}
          value={worker.name}
          onChange={(event) => pick(event.target.value)}
        />
        <Select
          name="runtime"
          label={t("Runtime")}
          required
          hint={worker.runtimes.length === 0 ? t("This worker found no agent CLI.") : undefined}
          options={runtimes}
          defaultValue={start?.runtime ?? undefined}
        />
        <TextField
          name="model"
          label={t("Model")}
          placeholder={t("The CLI's default")}
          defaultValue={start?.model ?? ""}
        />
        <Select
          name="permission"
          label={t("May do unasked")}
          options={Object.fromEntries(offered)}
          defaultValue={start?.permission ?? "edits"}
        />
      </div>
      <TextArea
        key={`of ${role?.name}`}
        name="instructions"
        label={t("Instructions")}
        placeholder={t("What it should know in every task, such as its role and your conventions.")}
        defaultValue={start?.instructions}
      />
    </FormDialog>
  );
}
