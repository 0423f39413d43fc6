// A task's branch, commit, check command and merge state.
import { Link } from "@tanstack/react-router";
import { GitMerge, GitPullRequest } from "lucide-react";
import type { Landing, Task } from "@/api/types";
import { t } from "@/i18n";
import { mergeQueueLink, taskLink } from "@/lib/links";
import { DetailsSection, Property } from "@/ui/layout";

const MERGE_STATE_LABELS: Record<Landing, string> = {
  unmerged: t("Not merged"),
  pending: t("Merges once verified"),
  queued: t("Queued to merge"),
  merging: t("Merging"),
  pull_request: t("Pull request open"),
  merged: t("Merged"),
};

export function MergeStateLine({ mergeState }: { mergeState: Landing }) {
  const Icon = mergeState === "pull_request" ? GitPullRequest : GitMerge;
  return (
    <span className="flex items-center gap-1.5">
      <Icon className={mergeState === "merged" ? "size-3.5! text-good" : "size-3.5! text-muted"} />
      {MERGE_STATE_LABELS[mergeState]}
    </span>
  );
}

function MergeStateLink({ task, mergeState }: { task: Task; mergeState: Landing }) {
  const line = <MergeStateLine mergeState={mergeState} />;
  if (task.pull_request?.startsWith("http")) {
    return (
      <a href={task.pull_request} target="_blank" rel="noopener noreferrer" className="link">
        {line}
      </a>
    );
  }
  if (mergeState !== "queued" && mergeState !== "merging") return line;
  return (
    <Link {...mergeQueueLink(task.project)} className="link">
      {line}
    </Link>
  );
}

export function CodeSection({ task }: { task: Task }) {
  const { branch, base, commit, merge_commit, check, landing, from_branch, reverts } = task;
  const properties = [
    [t("Branch"), branch ?? from_branch],
    [t("Base"), base],
    [t("Commit"), (merge_commit ?? commit)?.slice(0, 10)],
    [t("Check"), check],
  ].filter(([, value]) => value);
  if (properties.length === 0 && !reverts) return null;
  return (
    <DetailsSection title={t("Code")}>
      <dl>
        {landing && (
          <Property label={t("Merge")}>
            <MergeStateLink task={task} mergeState={landing} />
          </Property>
        )}
        {reverts && (
          <Property label={t("Reverts")}>
            <Link {...taskLink(reverts)} className="link">
              {reverts}
            </Link>
          </Property>
        )}
        {properties.map(([label, value]) => (
          <Property key={label} label={label!}>
            <code className="py-1.5 font-mono text-xs/5">{value}</code>
          </Property>
        ))}
      </dl>
    </DetailsSection>
  );
}
