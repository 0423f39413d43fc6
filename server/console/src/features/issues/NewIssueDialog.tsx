// The dialog that creates an issue.
import { useNavigate } from "@tanstack/react-router";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { useProjects } from "@/api/sharedQueries";
import type { Priority } from "@/api/types";
import { useProjectChoices } from "@/features/projects/choices";
import { priorityChoices } from "@/features/tasks/priority";
import { TitleAndDescription } from "@/features/tasks/sharedFields";
import { t } from "@/i18n";
import { conversationLink } from "@/lib/links";
import { FormDialog } from "@/ui/dialog";
import { Picker } from "@/ui/Picker";

export function NewIssueDialog(initial: { project?: string }) {
  const navigate = useNavigate();
  const [project, setProject] = useState(initial.project);
  const [priority, setPriority] = useState<Priority>("normal");
  const defaultProject = useProjects().data?.find((candidate) => candidate.default)?.name;
  return (
    <FormDialog
      wide
      title={t("New issue")}
      submitLabel={t("Create issue")}
      onSubmit={async ({ text, optional }) => {
        const { key } = await mutateAndRefresh("POST /issues", {
          title: text("title"),
          description: optional("description"),
          project,
          priority,
        });
        await navigate(conversationLink(key));
      }}
    >
      <TitleAndDescription
        hint={t("A problem or an idea. No work starts until you create a task from it.")}
      />
      <div className="flex flex-wrap gap-2">
        <Picker
          variant="chip"
          label={t("Priority")}
          choices={priorityChoices}
          value={priority}
          onPick={setPriority}
        />
        <Picker
          variant="chip"
          label={t("Project")}
          choices={useProjectChoices()}
          value={project ?? defaultProject}
          onPick={setProject}
        />
      </div>
    </FormDialog>
  );
}
