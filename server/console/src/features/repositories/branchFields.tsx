// The fields for a task's branches. Only a project with a repository has them.
import { useProjects } from "@/api/sharedQueries";
import type { Project, Task } from "@/api/types";
import { t } from "@/i18n";
import { MONOSPACE_PROPS, TextField } from "@/ui/form";

/** Returns the named project, or the default one, if it has a repository. */
export const useProjectWithRepository = (name: string | null | undefined) =>
  useProjects().data?.find(
    (project) => project.repo && (name ? project.name === name : project.default),
  );

function BaseField({ project, value }: { project: Project; value?: string | null }) {
  return (
    <TextField
      name="base"
      label={t("Base branch")}
      hint={t("Defaults to the project's base branch.")}
      placeholder={project.base ?? undefined}
      defaultValue={value ?? ""}
      {...MONOSPACE_PROPS}
    />
  );
}

export function TaskBaseField({ task }: { task: Task }) {
  const project = useProjectWithRepository(task.project);
  if (!project) return <input type="hidden" name="base" value={task.base ?? ""} />;
  return <BaseField project={project} value={task.base} />;
}

export function NewTaskBranchFields({ project }: { project: Project }) {
  return (
    <div className="grid gap-4 md:grid-cols-2">
      <BaseField project={project} />
      <TextField
        name="from_branch"
        label={t("Branch to continue")}
        hint={t("An existing branch. Defaults to a new one.")}
        {...MONOSPACE_PROPS}
      />
    </div>
  );
}
