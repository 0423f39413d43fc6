// The dialog that creates a task.
import { Link } from "@tanstack/react-router";
import { Brain, GitBranch } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { useProjects } from "@/api/sharedQueries";
import type { Input } from "@/api/types";
import { TaskModelFields } from "@/features/agents/modelFields";
import { AttachButton, UploadList, useUploads } from "@/features/files/uploads";
import { useProjectChoices } from "@/features/projects/choices";
import {
  NewTaskBranchFields,
  useProjectWithRepository,
} from "@/features/repositories/branchFields";
import { useTeamChoices } from "@/features/teams/choices";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
import { noActorChoice } from "@/ui/actors";
import { IconButton } from "@/ui/Button";
import { FormDialog } from "@/ui/dialog";
import { Picker } from "@/ui/Picker";
import { showToast } from "@/ui/toast";
import { useAssigneeChoices } from "./choices";
import { PlanFirstPicker } from "./planFirst";
import { priorityChoices } from "./priority";
import { TitleAndDescription } from "./sharedFields";

export type TaskDraft = Partial<Input<"POST /tasks">>;

/** The assignee, reviewer, priority and project pickers of a task or a task template. */
export function TaskPickers({
  draft,
  onChange,
}: {
  draft: TaskDraft;
  onChange: (draft: TaskDraft) => void;
}) {
  const update = (changes: TaskDraft) => onChange({ ...draft, ...changes });
  const people = useAssigneeChoices();
  const defaultProject = useProjects().data?.find((project) => project.default)?.name;
  const teams = useTeamChoices();
  return (
    <>
      <Picker
        variant="chip"
        label={t("Assignee")}
        choices={[noActorChoice(t("No assignee")), ...teams, ...people]}
        value={draft.assignee ?? ""}
        onPick={(assignee) => update({ assignee: assignee || undefined })}
      />
      <Picker
        variant="chip"
        label={t("Reviewer")}
        choices={[
          noActorChoice(t("No reviewer")),
          ...people.filter((choice) => choice.value !== draft.assignee),
        ]}
        value={draft.reviewer ?? ""}
        onPick={(reviewer) => update({ reviewer: reviewer || undefined })}
      />
      <Picker
        variant="chip"
        label={t("Priority")}
        choices={priorityChoices}
        value={draft.priority ?? "normal"}
        onPick={(priority) => update({ priority })}
      />
      <PlanFirstPicker
        variant="chip"
        value={draft.plan_first ?? false}
        onPick={(planFirst) => update({ plan_first: planFirst || undefined })}
      />
      <Picker
        variant="chip"
        label={t("Project")}
        choices={useProjectChoices()}
        value={draft.project ?? defaultProject}
        onPick={(project) => update({ project })}
      />
    </>
  );
}

function dialogTitle({ parent, issue }: TaskDraft) {
  if (parent) return t("New sub-task of {task}", { task: parent });
  if (issue) return t("New task for {issue}", { issue });
  return t("New task");
}

export function NewTaskDialog({ initial = {} }: { initial?: TaskDraft }) {
  const [draft, setDraft] = useState(initial);
  const uploads = useUploads();
  const projectWithRepository = useProjectWithRepository(draft.project);
  const [showsModel, setShowsModel] = useState(false);
  const [showsBranches, setShowsBranches] = useState(false);
  return (
    <FormDialog
      wide
      title={dialogTitle(draft)}
      submitLabel={t("Create task")}
      onSubmit={async ({ text, optional }) => {
        if (!uploads.complete) throw new Error(t("A file has not been uploaded yet."));
        const { key } = await mutateAndRefresh("POST /tasks", {
          ...draft,
          title: text("title"),
          description: optional("description"),
          model: optional("model"),
          effort: optional("effort"),
          base: optional("base"),
          from_branch: optional("from_branch"),
          attachments: uploads.stored.map((file) => file.id),
        });
        showToast(
          <Link {...taskLink(key)} className="link">
            {t("Created {key}", { key })}
          </Link>,
        );
      }}
    >
      <div {...uploads.dropTargetProps}>
        <TitleAndDescription
          title={initial.title}
          description={initial.description ?? ""}
          hint={t(
            "Describe the work and how to tell that it is done. The assignee sees only this.",
          )}
        />
        <UploadList uploads={uploads} />
      </div>
      <div className="flex flex-wrap gap-2">
        <TaskPickers draft={draft} onChange={setDraft} />
        <AttachButton uploads={uploads} />
        <IconButton
          label={t("Choose model and effort")}
          icon={Brain}
          aria-expanded={showsModel}
          onClick={() => setShowsModel(!showsModel)}
        />
        {projectWithRepository && (
          <IconButton
            label={t("Choose branches")}
            icon={GitBranch}
            aria-expanded={showsBranches}
            onClick={() => setShowsBranches(!showsBranches)}
          />
        )}
      </div>
      {showsModel && <TaskModelFields />}
      {projectWithRepository && showsBranches && (
        <NewTaskBranchFields project={projectWithRepository} />
      )}
    </FormDialog>
  );
}
