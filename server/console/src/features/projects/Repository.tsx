// A project's repository, its commands, and how its tasks are merged.
import { useState } from "react";
import { change } from "@/api/cache";
import { useWorkers } from "@/api/directory";
import type { AccessState, Project } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Checkbox, Form, optionsOf, Select, TextField, type Values } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { Status, type StatusLook } from "@/ui/marks";
import { useActorChoices } from "@/ui/people";
import { Rows } from "@/ui/rows";
import { toast } from "@/ui/toast";

const ACCESS: Record<AccessState, StatusLook> = {
  testing: { label: t("Testing"), tone: "warn" },
  ok: { label: t("Reachable"), tone: "good" },
  failed: { label: t("Failed"), tone: "bad" },
};

const named = (none: string, names: (string | null)[]) => ({
  "": none,
  ...optionsOf(names.filter((it) => it !== null)),
});

const MONO = { className: "font-mono text-xs/5", spellCheck: false };

function Settings({ item }: { item: Project }) {
  const [repo, setRepo] = useState(item.repo ?? "");
  const workers = (useWorkers().data ?? []).map((it) => it.name);
  const people = useActorChoices().map((it) => it.value);
  const save = async ({ text, checked }: Values) => {
    const texts = Object.fromEntries(
      ["repo", "worker", "base", "setup", "check", "reviewer"].map((it) => [it, text(it)]),
    );
    const boxes = Object.fromEntries(
      ["auto_merge", "pull_requests", "trust_repository"].map((it) => [it, checked(it)]),
    );
    await change("PATCH /projects/{project}", { project: item.name, ...texts, ...boxes });
    toast(t("Saved"));
  };
  return (
    <Form action={t("Save")} onSubmit={save}>
      <TextField
        name="repo"
        label={t("Git URL or path")}
        placeholder="git@github.com:acme/shop.git"
        value={repo}
        onChange={(event) => setRepo(event.target.value)}
        {...MONO}
      />
      {repo.startsWith("/") && (
        <Select
          name="worker"
          label={t("The worker that has this path")}
          options={named("", [item.worker, ...workers])}
          defaultValue={item.worker ?? ""}
        />
      )}
      <div className="grid gap-4 md:grid-cols-2">
        <TextField
          name="base"
          label={t("Base branch")}
          hint={t("By default, the repository's own.")}
          defaultValue={item.base ?? ""}
          {...MONO}
        />
        <Select
          name="reviewer"
          label={t("Reviewer")}
          hint={t("For tasks that name none.")}
          options={named(t("No reviewer"), [item.reviewer, ...people])}
          defaultValue={item.reviewer ?? ""}
        />
        <TextField
          name="setup"
          label={t("Set-up command")}
          hint={t("Prepares each new worktree.")}
          defaultValue={item.setup ?? ""}
          {...MONO}
        />
        <TextField
          name="check"
          label={t("Check command")}
          hint={t("Must pass before completing, and before merging.")}
          defaultValue={item.check ?? ""}
          {...MONO}
        />
      </div>
      <Checkbox name="auto_merge" label={t("Merge each task once it is verified")} defaultChecked={item.auto_merge} />
      <Checkbox
        name="pull_requests"
        label={t("Merge by pull request")}
        hint={t("For protected branches, through the worker's own gh.")}
        defaultChecked={item.pull_requests}
      />
      <Checkbox
        name="trust_repository"
        label={t("Trust the repository")}
        hint={t("Agent CLIs then run its hooks and MCP servers.")}
        defaultChecked={item.trust_repository}
      />
    </Form>
  );
}

export function Repository({ item }: { item: Project }) {
  const editable = item.actions.includes("edit");
  const test = editable && (
    <Button onClick={() => change("POST /projects/{project}/test", { project: item.name })}>{t("Test again")}</Button>
  );
  return (
    <Column>
      <Section
        title={t("Repository")}
        description={t("Each task gets a worktree and a branch. Workers use their own git and credentials.")}
      >
        <fieldset disabled={!editable} className="min-w-0 pt-2">
          <Settings item={item} />
        </fieldset>
      </Section>
      {item.repo && (
        <Section title={t("Access")} action={test}>
          <Rows none={t("No worker could be asked.")}>
            {item.access.map(({ worker, state, detail }) => (
              <li key={worker}>
                <span className="font-medium">{worker}</span>
                <span className="min-w-0 flex-1 wrap-anywhere text-muted">{detail}</span>
                <Status {...ACCESS[state]} />
              </li>
            ))}
          </Rows>
        </Section>
      )}
    </Column>
  );
}
