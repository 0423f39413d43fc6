// Loads a task's diff, and shows it with its toolbar.
import { useQuery } from "@tanstack/react-query";
import { ChevronsDownUp, ChevronsUpDown, Columns2, FileDiff, Rows2 } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh } from "@/api/cache";
import { apiUrl, request } from "@/api/client";
import type { Task } from "@/api/types";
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

export function ChangesView({ task }: { task: Task }) {
  const { key, diff: diffStats, commit } = task;
  const files = useQuery({
    queryKey: ["GET /tasks/{task}/diff", { task: key }, commit],
    queryFn: async () =>
      parseDiff(
        await (await request("GET /tasks/{task}/diff", { task: key })).text(),
        diffStats?.cut ?? false,
      ),
  });
  const [preferredLayout, setPreferredLayout] = useState(
    preferences.get<DiffLayout>("diff") ?? "unified",
  );
  const [collapsedPaths, setCollapsedPaths] = useState<string[]>([]);
  const isPhone = useIsPhone();
  const draftCount = useDrafts(task).filter((draft) => draft.body.trim()).length;

  if (!diffStats?.files) {
    return (
      <EmptyState icon={FileDiff} title={t("No changes yet")}>
        {t("Changes appear here after the work passes its check.")}
      </EmptyState>
    );
  }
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
              href={apiUrl("GET /tasks/{task}/diff", { task: key })}
              download={`${key}.diff`}
              className="link"
            >
              {t("This diff is too large to show in full.")}
            </a>
          )}
        </span>
        {draftCount > 0 && (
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
