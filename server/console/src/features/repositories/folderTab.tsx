// The Folder tab of a task that has no repository: the files that its agent has left.
import { Download, FileText, RefreshCw } from "lucide-react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import { apiUrl } from "@/api/client";
import { useProjects } from "@/api/sharedQueries";
import type { Task, TaskFolder } from "@/api/types";
import { t } from "@/i18n";
import { formatBytes, formatTimeOrDateTime } from "@/i18n/format";
import { Button, buttonClass } from "@/ui/Button";
import { ErrorMessage } from "@/ui/form";
import { Column, Section, type Tab } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";

function describeState({ state, saved_at }: TaskFolder) {
  if (state === "saving") {
    return t("The worker sends a copy once it is online and no run uses the folder.");
  }
  return saved_at
    ? t("Copied from the worker at {time}.", { time: formatTimeOrDateTime(saved_at) })
    : t("The files are only on the worker.");
}

function FolderView({ task }: { task: string }) {
  return (
    <QueryResult query={useApiQuery("GET /tasks/{task}/folder", { task })}>
      {(folder) => (
        <Column>
          <Section title={t("Folder")} description={describeState(folder)}>
            <div className="flex flex-wrap gap-2">
              {folder.archive && (
                <a
                  href={apiUrl("GET /files/{file}/content", { file: folder.archive })}
                  download={`${task}-folder.tar`}
                  className={buttonClass("primary")}
                >
                  <Download className="size-3.5!" />
                  {t("Download all")}
                </a>
              )}
              <Button
                icon={RefreshCw}
                busy={folder.state === "saving"}
                onClick={() => mutateAndRefresh("POST /tasks/{task}/folder", { task })}
              >
                {folder.saved_at ? t("Copy again") : t("Copy from the worker")}
              </Button>
            </div>
            {folder.state === "failed" && <ErrorMessage>{folder.problem}</ErrorMessage>}
            {folder.saved_at && (
              <RowList emptyText={t("The folder is empty.")}>
                {folder.files.map(({ path, size }, index) => (
                  <li key={index}>
                    <FileText className="text-muted" />
                    <bdi className="min-w-0 flex-1 font-mono text-xs wrap-anywhere">{path}</bdi>
                    <span className="shrink-0 text-xs text-muted">{formatBytes(size)}</span>
                  </li>
                ))}
              </RowList>
            )}
            {folder.file_count > folder.files.length && (
              <p className="text-muted">
                {t("Showing {n} of {total} files.", {
                  n: folder.files.length,
                  total: folder.file_count,
                })}
              </p>
            )}
          </Section>
        </Column>
      )}
    </QueryResult>
  );
}

/** Returns the Folder tab, or false if the task has a repository or was never started. */
export function useFolderTab(task: Task | undefined): Tab | false {
  const project = useProjects().data?.find(({ name }) => name === task?.project);
  if (!task || !project || project.repo || task.attempts === 0) return false;
  return { id: "folder", label: t("Folder"), content: <FolderView task={task.key} /> };
}
