// Shows one of a task's revisions: its summary, and its diff with a toolbar.
import { useQuery } from "@tanstack/react-query";
import { ChevronsDownUp, ChevronsUpDown, Columns2, FileDiff, Rows2 } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { apiUrl, request } from "@/api/client";
import type { Revision, Task } from "@/api/types";
import { t } from "@/i18n";
import { useIsPhone } from "@/lib/browser";
import { preferences } from "@/lib/storage";
import { Button, IconButton } from "@/ui/Button";
import { SegmentedControl } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";
import { showToast } from "@/ui/toast";
import { sendDrafts, useDrafts } from "./commentDrafts";
import { DiffStat } from "./DiffRows";
import { DiffView, type DiffLayout } from "./DiffView";
import { parseDiff } from "./patch";
import { useRevisions, useShownRevision } from "./revisions";
import { RevisionSummary } from "./RevisionSummary";

export function ChangesView({ task }: { task: Task }) {
  const query = useRevisions(task.key);
  const shown = useShownRevision(task, query.data ?? []);
  return (
    <QueryResult query={query}>
      {(revisions) => (
        <>
          {shown && <RevisionSummary task={task} revisions={revisions} shown={shown} />}
          <RevisionDiff
            key={shown?.number}
            task={task}
            revision={shown}
            isLatest={shown === revisions.findLast((revision) => revision.diff)}
          />
        </>
      )}
    </QueryResult>
  );
}

function EmptyDiff({ task, revision }: { task: Task; revision: Revision | undefined }) {
  if (revision ? revision.diff : task.diff) {
    return (
      <EmptyState icon={FileDiff} title={t("This result changes no file")}>
        {revision?.builds_on.length
          ? t("It adds nothing to the work that it builds on.")
          : t("If the task needed a change, send it back.")}
      </EmptyState>
    );
  }
  return (
    <EmptyState icon={FileDiff} title={revision ? t("No diff") : t("No changes yet")}>
      {revision
        ? t("A revision has a diff once it passes the inspection.")
        : t("Changes appear here after the work passes its check.")}
    </EmptyState>
  );
}

interface RevisionDiffProps {
  task: Task;
  /** Undefined if the task's diff is older than revisions. */
  revision: Revision | undefined;
  /** Whether this is the task's latest diff, which is the one that new comments refer to. */
  isLatest: boolean;
}

function RevisionDiff({ task, revision, isLatest }: RevisionDiffProps) {
  const { key } = task;
  const { diff: diffStats, commit } = revision ?? task;
  const diffInput = { task: key, revision: revision?.number };
  const files = useQuery({
    queryKey: ["GET /tasks/{task}/diff", diffInput, commit],
    queryFn: async () =>
      parseDiff(
        await (await request("GET /tasks/{task}/diff", diffInput)).text(),
        diffStats?.cut ?? false,
      ),
  });
  const [preferredLayout, setPreferredLayout] = useState(
    preferences.get<DiffLayout>("diff") ?? "unified",
  );
  const [collapsedPaths, setCollapsedPaths] = useState<string[]>([]);
  const isPhone = useIsPhone();
  const draftCount = useDrafts(task).filter((draft) => draft.body.trim()).length;

  if (!diffStats?.files) return <EmptyDiff task={task} revision={revision} />;
  const send = async () => {
    await sendDrafts(task, (comments) =>
      mutateAndRefresh("POST /tasks/{task}/comments", { task: key, comments }),
    );
    showToast(t("Sent to the thread"));
  };
  return (
    <>
      <div className="flex h-11 shrink-0 items-center gap-3 border-b ps-4 pe-3 md:ps-5">
        <span className="shrink-0 font-medium">
          {t("{n} file|{n} files", { n: diffStats.files })}
        </span>
        <DiffStat {...diffStats} />
        <span className="flex-1 truncate text-xs">
          {diffStats.cut && (
            <a
              href={apiUrl("GET /tasks/{task}/diff", diffInput)}
              download={`${key}.diff`}
              className="link"
            >
              {t("This diff is too large to show in full.")}
            </a>
          )}
        </span>
        {isLatest && draftCount > 0 && (
          <Button variant="primary" onClick={send}>
            {t("Send {n} comment|Send {n} comments", { n: draftCount })}
          </Button>
        )}
        {diffStats.files > 1 && (
          <IconButton
            label={collapsedPaths.length > 0 ? t("Expand all files") : t("Collapse all files")}
            icon={collapsedPaths.length > 0 ? ChevronsUpDown : ChevronsDownUp}
            onClick={() =>
              setCollapsedPaths(
                collapsedPaths.length > 0 ? [] : (files.data ?? []).map((file) => file.path),
              )
            }
          />
        )}
        {!isPhone && (
          <SegmentedControl
            label={t("View")}
            value={preferredLayout}
            onChange={(next) => {
              setPreferredLayout(next);
              preferences.set("diff", next);
            }}
            segments={[
              { value: "unified", label: t("Unified"), icon: Rows2 },
              { value: "split", label: t("Split"), icon: Columns2 },
            ]}
          />
        )}
      </div>
      <QueryResult query={files}>
        {(changedFiles) => (
          <DiffView
            task={task}
            earlierRevision={isLatest ? undefined : revision?.number}
            files={changedFiles}
            layout={isPhone ? "unified" : preferredLayout}
            collapsedPaths={collapsedPaths}
            setCollapsedPaths={setCollapsedPaths}
          />
        )}
      </QueryResult>
    </>
  );
}
