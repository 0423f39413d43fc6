// The fields of a project's form that say whether, and where, its tasks become pull requests.
import { useState } from "react";
import type { Forge, Project } from "@/api/types";
import { t } from "@/i18n";
import { Checkbox, MONOSPACE_PROPS, Select, TextField, type FormValues } from "@/ui/form";

const FORGE_LABELS: Record<Forge, string> = {
  github: "GitHub",
  gitea: "Gitea",
  forgejo: "Forgejo",
};

export const readPullRequestSettings = ({ text, checked }: FormValues) => ({
  pull_requests: checked("pull_requests"),
  ...(checked("pull_requests") && { forge: text("forge") as Forge, forge_url: text("forge_url") }),
});

export function PullRequestSettings({ project }: { project: Project }) {
  const [enabled, setEnabled] = useState(project.pull_requests);
  const [forge, setForge] = useState(project.forge);
  return (
    <>
      <Checkbox
        name="pull_requests"
        label={t("Merge by pull request")}
        hint={t("For protected branches. The forge then decides how the commits land.")}
        checked={enabled}
        onChange={(event) => setEnabled(event.target.checked)}
      />
      {enabled && (
        <div className="grid gap-4 ps-6.5 md:grid-cols-2">
          <Select
            name="forge"
            label={t("Forge")}
            hint={
              forge === "github"
                ? t("Uses the gh command on the worker.")
                : t("Uses the worker's git credentials.")
            }
            options={FORGE_LABELS}
            value={forge}
            onChange={(event) => setForge(event.target.value as Forge)}
          />
          {forge !== "github" && (
            <TextField
              name="forge_url"
              label={t("Web address")}
              hint={t("By default, it is taken from the Git URL.")}
              placeholder="https://git.example.com"
              defaultValue={project.forge_url ?? ""}
              {...MONOSPACE_PROPS}
            />
          )}
        </div>
      )}
    </>
  );
}
