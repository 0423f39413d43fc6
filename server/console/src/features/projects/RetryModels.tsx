// The stronger model that a project's tasks get on later attempts, for each runtime.
import { Pencil } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { useWorkers } from "@/api/sharedQueries";
import type { Effort, Project, RetryModel } from "@/api/types";
import { describeModel, TaskModelFields } from "@/features/agents/modelFields";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Select, TextField, toOptions } from "@/ui/form";
import { Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";

const DEFAULT_FIRST_ATTEMPT = 2;

const save = (project: Project, retry_models: Record<string, RetryModel>) =>
  mutateAndRefresh("PATCH /projects/{project}", { project: project.name, retry_models });

function RetryModelDialog({ project, runtime }: { project: Project; runtime?: string }) {
  const models = project.retry_models ?? {};
  const current = runtime === undefined ? undefined : models[runtime];
  const offered = (useWorkers().data ?? []).flatMap((worker) => worker.runtimes);
  const unused = offered.map(({ name }) => name).filter((name) => !(name in models));
  return (
    <FormDialog
      title={t("Model for later attempts")}
      submitLabel={t("Save")}
      onSubmit={({ text, optional }) =>
        save(project, {
          ...models,
          [text("runtime")]: {
            model: optional("model"),
            effort: optional("effort") as Effort | undefined,
            from_attempt: Number(text("attempt")),
          },
        })
      }
    >
      <Select
        name="runtime"
        label={t("Runtime")}
        required
        options={toOptions(runtime === undefined ? unused : [runtime])}
      />
      <TaskModelFields initial={current} />
      <TextField
        name="attempt"
        label={t("From attempt")}
        type="number"
        min={2}
        max={100}
        required
        defaultValue={current?.from_attempt ?? DEFAULT_FIRST_ATTEMPT}
        className="max-w-24"
      />
    </FormDialog>
  );
}

export function RetryModels({ project }: { project: Project }) {
  const entries = Object.entries(project.retry_models ?? {});
  const editable = project.actions.includes("edit");
  const remove = (runtime: string) =>
    save(project, Object.fromEntries(entries.filter(([other]) => other !== runtime)));
  return (
    <Section
      title={t("Model for later attempts")}
      description={t("A task that has failed or was sent back can get a stronger model.")}
      action={
        editable && (
          <AddButton label={t("Add model")} dialog={<RetryModelDialog project={project} />} />
        )
      }
    >
      <RowList emptyText={t("Every attempt uses the agent's model.")}>
        {entries.map(([runtime, retry]) => (
          <li key={runtime}>
            <RowSummary
              title={runtime}
              detail={t("From attempt {n}: {model}", {
                n: retry.from_attempt ?? DEFAULT_FIRST_ATTEMPT,
                model: describeModel(retry),
              })}
            />
            {editable && (
              <div className="flex">
                <IconButton
                  label={t("Edit {name}", { name: runtime })}
                  icon={Pencil}
                  onClick={() =>
                    openDialog(<RetryModelDialog project={project} runtime={runtime} />)
                  }
                />
                <RemoveButton
                  name={runtime}
                  consequence={t("Every attempt uses the agent's model.")}
                  onRemove={() => remove(runtime)}
                />
              </div>
            )}
          </li>
        ))}
      </RowList>
    </Section>
  );
}
