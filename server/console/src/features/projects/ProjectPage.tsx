// A project's page: tasks, repository, memory, rules and settings.
import { Link, useParams } from "@tanstack/react-router";
import { CircleCheckBig, Plus } from "lucide-react";
import { mutateAndRefresh, useApiQuery, usePagedList } from "@/api/cache";
import type { Project, TaskCard } from "@/api/types";
import { RulesTab } from "@/features/approvals/RulesTab";
import { MemoryTab } from "@/features/memory/MemoryTab";
import { MergeQueueTab } from "@/features/repositories/MergeQueueTab";
import { RepositoryTab } from "@/features/repositories/RepositoryTab";
import { NewTaskDialog } from "@/features/tasks/NewTaskDialog";
import { TaskRow } from "@/features/tasks/TaskItems";
import { t } from "@/i18n";
import { MemberList } from "@/ui/actors";
import { Button, buttonClass } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Form } from "@/ui/form";
import { Column, PageHeader, Section, Tabs } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";
import { showToast } from "@/ui/toast";
import { VirtualList } from "@/ui/VirtualList";
import { AllowedHosts } from "./AllowedHosts";
import { ProjectFields } from "./ProjectsPage";
import { ProjectTeams } from "./ProjectTeams";
import { RetryModels } from "./RetryModels";

const getKey = (task: TaskCard) => task.id;

function ProjectTasks({ project }: { project: string }) {
  const tasks = usePagedList("GET /tasks", { project });
  return (
    <QueryResult
      query={tasks}
      empty={<EmptyState icon={CircleCheckBig} title={t("No tasks yet")} />}
    >
      {(items) => (
        <VirtualList
          label={t("Tasks")}
          items={items}
          getKey={getKey}
          rowHeight={40}
          onNearEnd={tasks.loadMore}
        >
          {(task) => <TaskRow task={task} />}
        </VirtualList>
      )}
    </QueryResult>
  );
}

function ProjectSettings({ project }: { project: Project }) {
  const projectName = project.name;
  const editable = project.actions.includes("edit");
  return (
    <Column>
      {editable && (
        <Section title={t("General")}>
          <Form
            submitLabel={t("Save")}
            onSubmit={async ({ text, checked }) => {
              await mutateAndRefresh("PATCH /projects/{project}", {
                project: projectName,
                description: text("description"),
                private: checked("private"),
              });
              showToast(t("Saved"));
            }}
          >
            <ProjectFields project={project} />
          </Form>
        </Section>
      )}
      <Section title={t("Members")}>
        <MemberList
          names={project.members}
          editable={editable}
          onAdd={(member) =>
            mutateAndRefresh("PUT /projects/{project}/members/{member}", {
              project: projectName,
              member,
            })
          }
          onRemove={(member) =>
            mutateAndRefresh("DELETE /projects/{project}/members/{member}", {
              project: projectName,
              member,
            })
          }
        />
      </Section>
      <ProjectTeams project={project} />
      <RetryModels project={project} />
    </Column>
  );
}

export function ProjectPage() {
  const { project: projectName } = useParams({ from: "/shell/projects/$project" });
  return (
    <QueryResult query={useApiQuery("GET /projects/{project}", { project: projectName })}>
      {(project) => (
        <>
          <PageHeader
            parent={{ label: t("Projects"), to: "/projects" }}
            title={project.name}
            detail={<span className="truncate max-md:hidden">{project.description}</span>}
          >
            <Link
              to="/issues"
              search={{ project: projectName } as never}
              className={`${buttonClass("ghost")} max-md:hidden`}
            >
              {t("Issues")}
            </Link>
            <Button
              icon={Plus}
              variant="primary"
              onClick={() => openDialog(<NewTaskDialog initial={{ project: projectName }} />)}
            >
              {t("New task")}
            </Button>
          </PageHeader>
          <Tabs
            key={project.id}
            label={project.name}
            tabs={[
              { id: "tasks", label: t("Tasks"), content: <ProjectTasks project={projectName} /> },
              project.repo !== null && {
                id: "merge-queue",
                label: t("Merge queue"),
                content: <MergeQueueTab project={projectName} />,
              },
              {
                id: "repository",
                label: t("Repository"),
                content: <RepositoryTab project={project} />,
              },
              {
                id: "memory",
                label: t("Memory"),
                content: <MemoryTab owner={{ project: project.name }} writable />,
              },
              {
                id: "rules",
                label: t("Rules"),
                content: (
                  <RulesTab project={projectName}>
                    <AllowedHosts project={project} />
                  </RulesTab>
                ),
              },
              {
                id: "settings",
                label: t("Settings"),
                content: <ProjectSettings project={project} />,
              },
            ]}
          />
        </>
      )}
    </QueryResult>
  );
}
