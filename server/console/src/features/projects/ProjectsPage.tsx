// The list of projects, and the dialog that creates one.
import { Link, useNavigate } from "@tanstack/react-router";
import { Box, Lock, Plus } from "lucide-react";
import { mutateAndRefresh } from "@/api/cache";
import { useProjects } from "@/api/sharedQueries";
import type { Project } from "@/api/types";
import { INITIAL_WARM_FOLDERS } from "@/features/repositories/WarmFolders";
import { t } from "@/i18n";
import { projectLink } from "@/lib/links";
import { Avatar } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, NameField, TextArea } from "@/ui/form";
import { Chip } from "@/ui/indicators";
import { PageHeader } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";

export function ProjectFields({ project }: { project?: Project }) {
  return (
    <>
      <TextArea name="description" label={t("Description")} defaultValue={project?.description} />
      <Checkbox
        name="private"
        label={t("Private")}
        hint={t("Only members can see it.")}
        defaultChecked={project?.private}
      />
    </>
  );
}

export function NewProjectDialog() {
  const navigate = useNavigate();
  return (
    <FormDialog
      title={t("New project")}
      submitLabel={t("Create project")}
      onSubmit={async ({ text, optional, checked }) => {
        const { name } = await mutateAndRefresh("POST /projects", {
          name: text("name"),
          description: optional("description"),
          private: checked("private"),
          merge_strategy: "squash",
          warm: INITIAL_WARM_FOLDERS,
        });
        await navigate(projectLink(name));
      }}
    >
      <NameField placeholder="storefront" />
      <ProjectFields />
    </FormDialog>
  );
}

function ProjectTile({ project }: { project: Project }) {
  return (
    <Link {...projectLink(project.name)} className="card flex flex-col gap-2 p-4 hover:border-edge">
      <span className="flex items-center gap-2 text-base font-medium">
        <Box className="text-muted" />
        <span className="truncate">{project.name}</span>
        {project.private && (
          <Lock role="img" aria-label={t("Private")} className="size-3.5! text-muted" />
        )}
        {project.default && <Chip>{t("Default")}</Chip>}
      </span>
      <span className="line-clamp-2 h-10 wrap-anywhere text-muted">{project.description}</span>
      <span className="mt-1 flex items-center gap-1 text-xs text-muted">
        <span className="flex-1">
          {t("{n} unfinished task|{n} unfinished tasks", { n: project.unfinished_tasks })}
        </span>
        {project.members.slice(0, 5).map((name) => (
          <Avatar key={name} name={name} />
        ))}
      </span>
    </Link>
  );
}

export function ProjectsPage() {
  return (
    <>
      <PageHeader title={t("Projects")}>
        <Button icon={Plus} variant="primary" onClick={() => openDialog(<NewProjectDialog />)}>
          {t("New project")}
        </Button>
      </PageHeader>
      <QueryResult
        query={useProjects()}
        empty={<EmptyState icon={Box} title={t("No projects yet")} />}
      >
        {(projects) => (
          <div className="grid grid-cols-[repeat(auto-fill,minmax(18rem,1fr))] gap-3 overflow-y-auto p-4 md:p-5">
            {projects.map((project) => (
              <ProjectTile key={project.id} project={project} />
            ))}
          </div>
        )}
      </QueryResult>
    </>
  );
}
