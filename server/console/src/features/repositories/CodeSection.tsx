// A task's branch, commit, check command and merge state.
import { Link } from "@tanstack/react-router";
import { GitMerge, GitPullRequest } from "lucide-react";
import type { Landing, Task } from "@/api/types";
import { t } from "@/i18n";
import { taskLink } from "@/lib/links";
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

export function CodeSection({
  task: { branch, base, commit, merge_commit, check, landing, pull_request, from_branch, reverts },
}: {
  task: Task;
}) {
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
            {pull_request?.startsWith("http") ? (
              <a href={pull_request} target="_blank" rel="noopener noreferrer" className="link">
                <MergeStateLine mergeState={landing} />
              </a>
            ) : (
              <MergeStateLine mergeState={landing} />
            )}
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
