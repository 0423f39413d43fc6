// The fields of a project's form that say how its tasks are published and merged.
import type { MergeStrategy, Project } from "@/api/types";
import { t } from "@/i18n";
import { splitLines } from "@/lib/text";
import { Checkbox, MONOSPACE_PROPS, Select, TextField, type FormValues } from "@/ui/form";
import { ProtectedPathsField } from "./ProtectedPathsField";

const STRATEGY_LABELS: Record<MergeStrategy, string> = {
  squash: t("Squash into one commit"),
  merge: t("Merge commit or fast-forward"),
  rebase: t("Rebase the commits"),
};

/** The API's default is `merge`, for compatibility. A first repository starts with `squash`. */
const initialStrategy = ({ repo, merge_strategy }: Project) =>
  !repo && merge_strategy === "merge" ? "squash" : merge_strategy;

export const readMergeSettings = ({ text, checked }: FormValues) => ({
  merge_strategy: text("merge_strategy") as MergeStrategy,
  branch_prefix: text("branch_prefix"),
  max_file_mib: Number(text("max_file_mib")),
  protected_paths: splitLines(text("protected_paths")),
  merge_batching: checked("merge_batching"),
  delete_merged_branches: checked("delete_merged_branches"),
});

export function MergeSettings({ project }: { project: Project }) {
  return (
    <>
      <div className="grid gap-4 md:grid-cols-2">
        <Select
          name="merge_strategy"
          label={t("Merge strategy")}
          options={STRATEGY_LABELS}
          defaultValue={initialStrategy(project)}
        />
        <TextField
          name="branch_prefix"
          label={t("Branch prefix")}
          hint={t("The task's key follows it.")}
          placeholder="belay/"
          defaultValue={project.branch_prefix}
          {...MONOSPACE_PROPS}
        />
      </div>
      <ProtectedPathsField project={project} />
      <TextField
        name="max_file_mib"
        label={t("Largest leftover file (MiB)")}
        hint={t("Belay does not commit a larger file that an agent left uncommitted.")}
        type="number"
        min={1}
        required
        defaultValue={project.max_file_mib}
        className="max-w-24"
      />
      <Checkbox
        name="merge_batching"
        label={t("Check several tasks together when merging")}
        hint={t("Each still lands as its own commit, but only the last of a batch is checked.")}
        defaultChecked={project.merge_batching}
      />
      <Checkbox
        name="delete_merged_branches"
        label={t("Delete a task's branch once it is merged")}
        defaultChecked={project.delete_merged_branches}
      />
    </>
  );
}
