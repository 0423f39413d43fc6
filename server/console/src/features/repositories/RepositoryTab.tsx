// A project's repository settings, commands and merge options.
import { TriangleAlert } from "lucide-react";
import { useState, type ComponentProps } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { useWorkers } from "@/api/sharedQueries";
import type { AccessState, Project } from "@/api/types";
import { t } from "@/i18n";
import { useActorChoices } from "@/ui/actors";
import { Button } from "@/ui/Button";
import {
  Checkbox,
  Form,
  MONOSPACE_PROPS,
  Select,
  TextArea,
  TextField,
  toOptions,
  type FormValues,
} from "@/ui/form";
import { Status, type StatusStyle } from "@/ui/indicators";
import { InlineCodeText } from "@/ui/InlineCodeText";
import { Column, Section } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { showToast } from "@/ui/toast";
import { MergeSettings, readMergeSettings } from "./MergeSettings";
import { PullRequestSettings, readPullRequestSettings } from "./PullRequestSettings";
import { ProjectWarmFolders, WarmField } from "./WarmFolders";

const ACCESS_STATE_STYLES: Record<AccessState, StatusStyle> = {
  testing: { label: t("Testing"), tone: "warn" },
  ok: { label: t("Reachable"), tone: "good" },
  failed: { label: t("Failed"), tone: "bad" },
};

const optionsWithEmpty = (emptyLabel: string, names: (string | null)[]) => ({
  "": emptyLabel,
  ...toOptions(names.filter((name) => name !== null)),
});

const TEXT_FIELDS = [
  "repo",
  "worker",
  "base",
  "directory",
  "setup",
  "check",
  "teardown",
  "reviewer",
];

/** A command may have several lines. */
function CommandField(props: ComponentProps<typeof TextArea>) {
  return (
    <TextArea
      {...props}
      rows={1}
      spellCheck={false}
      className={`${MONOSPACE_PROPS.className} min-h-0!`}
    />
  );
}

function RepositoryForm({ project }: { project: Project }) {
  const [repo, setRepo] = useState(project.repo ?? "");
  const hasRepo = repo.trim() !== "";
  const workers = (useWorkers().data ?? []).map((worker) => worker.name);
  const people = useActorChoices().map((choice) => choice.value);
  const save = async (values: FormValues) => {
    const { text, checked } = values;
    const textFields = Object.fromEntries(TEXT_FIELDS.map((name) => [name, text(name)]));
    const checkboxes = Object.fromEntries(
      ["auto_merge", "trust_repository"].map((name) => [name, checked(name)]),
    );
    await mutateAndRefresh("PATCH /projects/{project}", {
      project: project.name,
      ...textFields,
      ...checkboxes,
      ...readPullRequestSettings(values),
      ...(hasRepo && readMergeSettings(values)),
      ...(hasRepo && { warm: Number(text("warm")) }),
    });
    showToast(t("Saved"));
  };
  return (
    <Form submitLabel={t("Save")} onSubmit={save}>
      <TextField
        name="repo"
        label={t("Git URL or path")}
        placeholder="git@github.com:acme/shop.git"
        value={repo}
        onChange={(event) => setRepo(event.target.value)}
        {...MONOSPACE_PROPS}
      />
      {repo.startsWith("/") && (
        <Select
          name="worker"
          label={t("Worker that has this path")}
          options={optionsWithEmpty("", [project.worker, ...workers])}
          defaultValue={project.worker ?? ""}
        />
      )}
      <div className="grid gap-4 md:grid-cols-2">
        <TextField
          name="base"
          label={t("Base branch")}
          hint={t("Defaults to the repository's default branch.")}
          defaultValue={project.base ?? ""}
          {...MONOSPACE_PROPS}
        />
        <Select
          name="reviewer"
          label={t("Reviewer")}
          hint={t("Used for tasks that have no reviewer.")}
          options={optionsWithEmpty(t("No reviewer"), [project.reviewer, ...people])}
          defaultValue={project.reviewer ?? ""}
        />
        <TextField
          name="directory"
          label={t("Subfolder")}
          hint={t("Where agents and commands start, in a monorepo.")}
          defaultValue={project.directory ?? ""}
          {...MONOSPACE_PROPS}
        />
      </div>
      <CommandField
        name="setup"
        label={t("Setup command")}
        hint={t("Prepares each task's folder.")}
        defaultValue={project.setup ?? ""}
      />
      <CommandField
        name="check"
        label={t("Check command")}
        hint={t("Must pass before a task is completed and before it is merged.")}
        defaultValue={project.check ?? ""}
      />
      <CommandField
        name="teardown"
        label={t("Teardown command")}
        hint={t("Runs before a task's folder is removed.")}
        defaultValue={project.teardown ?? ""}
      />
      {hasRepo && <WarmField project={project} />}
      {hasRepo && <MergeSettings project={project} />}
      <Checkbox
        name="auto_merge"
        label={t("Merge each task once it is verified")}
        defaultChecked={project.auto_merge}
      />
      <PullRequestSettings project={project} />
      <Checkbox
        name="trust_repository"
        label={t("Trust the repository")}
        hint={t("Belay then runs its git hooks, and agent CLIs run its hooks and MCP servers.")}
        defaultChecked={project.trust_repository}
      />
    </Form>
  );
}

export function RepositoryTab({ project }: { project: Project }) {
  const editable = project.actions.includes("edit");
  const testButton = editable && (
    <Button
      onClick={() => mutateAndRefresh("POST /projects/{project}/test", { project: project.name })}
    >
      {t("Test again")}
    </Button>
  );
  return (
    <Column>
      <Section
        title={t("Repository")}
        description={t(
          "Each task gets a working copy and a branch. Workers use their own git and credentials.",
        )}
      >
        <fieldset disabled={!editable} className="min-w-0 pt-2">
          <RepositoryForm project={project} />
        </fieldset>
      </Section>
      {project.repo && (
        <Section title={t("Access")} action={testButton}>
          <RowList emptyText={t("No worker was available to test access.")}>
            {project.access.map(({ worker, state, detail, warnings }) => (
              <li key={worker} className="flex-wrap gap-y-1! py-3!">
                <span className="font-medium">{worker}</span>
                <span className="min-w-0 flex-1 wrap-anywhere text-muted">{detail}</span>
                <Status {...ACCESS_STATE_STYLES[state]} />
                {warnings.map((warning) => (
                  <p key={warning} className="flex w-full gap-2 wrap-anywhere text-soft">
                    <TriangleAlert className="mt-0.5 text-warn" />
                    <span>
                      <InlineCodeText text={warning} />
                    </span>
                  </p>
                ))}
              </li>
            ))}
          </RowList>
        </Section>
      )}
      <ProjectWarmFolders project={project} />
    </Column>
  );
}
