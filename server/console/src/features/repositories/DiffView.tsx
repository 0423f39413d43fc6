// Renders the files of a diff, with posted and draft comments under their lines.
import clsx from "clsx";
import { useMemo, type ReactNode } from "react";
import { useFullList } from "@/api/cache";
import type { LineComment, Task } from "@/api/types";
import { t } from "@/i18n";
import { VirtualList } from "@/ui/VirtualList";
import {
  positionKey,
  setDrafts,
  useDrafts,
  type CommentDraft,
  type LinePosition,
} from "./commentDrafts";
import { CommentRow, DiffLine, DraftRow, FileHeader, linePosition } from "./DiffRows";
import { pairLines, type ChangedFile, type PatchLine } from "./patch";

export type DiffLayout = "unified" | "split";
type DiffRow = { key: string } & (
  | { file: ChangedFile }
  | { heading: string }
  | { path: string; lines: (PatchLine | undefined)[] }
  | { comment: LineComment }
  | { position: LinePosition }
);
const getKey = (row: DiffRow) => row.key;

function buildRows(
  files: ChangedFile[],
  layout: DiffLayout,
  collapsedPaths: string[],
  comments: LineComment[],
  draftKeys: string[],
) {
  const commentsByLine = new Map<string, LineComment[]>();
  for (const comment of comments) {
    commentsByLine.set(positionKey(comment), [
      ...(commentsByLine.get(positionKey(comment)) ?? []),
      comment,
    ]);
  }
  const rows: DiffRow[] = [];
  for (const file of files) {
    const { path } = file;
    rows.push({ key: `file ${path}`, file });
    for (const { heading, lines: hunkLines } of collapsedPaths.includes(path) ? [] : file.hunks) {
      rows.push({ key: `${heading} ${path}`, heading });
      for (const lines of layout === "split"
        ? pairLines(hunkLines)
        : hunkLines.map((line) => [line])) {
        const positions = [...new Set(lines)].flatMap((line) =>
          line ? linePosition(path, line) : [],
        );
        rows.push({ key: `${layout} ${positionKey(positions[0]!)}`, path, lines });
        for (const position of positions) {
          for (const comment of commentsByLine.get(positionKey(position)) ?? []) {
            rows.push({ key: `comment ${comment.id}`, comment });
          }
          if (draftKeys.includes(positionKey(position))) {
            rows.push({ key: `draft ${positionKey(position)}`, position });
          }
        }
      }
    }
  }
  return rows;
}

interface DiffViewProps {
  task: Task;
  /** Set if this is not the latest diff. It then shows its own comments, and takes no new ones. */
  earlierRevision: number | undefined;
  files: ChangedFile[];
  layout: DiffLayout;
  /** The paths of the files that show only their header. */
  collapsedPaths: string[];
  setCollapsedPaths: (paths: string[]) => void;
}

export function DiffView({
  task,
  earlierRevision,
  files,
  layout,
  collapsedPaths,
  setCollapsedPaths,
}: DiffViewProps) {
  const comments = useFullList("GET /tasks/{task}/comments", { task: task.key }).data;
  const drafts = useDrafts(task);
  // Depend on the drafts' positions only, so that typing does not rebuild the rows of a large diff.
  const draftKeys = earlierRevision ? "" : drafts.map(positionKey).join("\0");
  const rows = useMemo(() => {
    const shownComments = (comments ?? []).filter((comment) =>
      earlierRevision ? comment.revision === earlierRevision : !comment.outdated,
    );
    return buildRows(files, layout, collapsedPaths, shownComments, draftKeys.split("\0"));
  }, [files, layout, collapsedPaths, comments, earlierRevision, draftKeys]);

  const draftAt = (position: LinePosition) =>
    drafts.find((draft) => positionKey(draft) === positionKey(position));
  const updateDraft = (position: LinePosition, body?: string) => {
    const others = drafts.filter((draft) => draft !== draftAt(position));
    setDrafts(
      task,
      body === undefined ? others : [...others, { ...position, body } satisfies CommentDraft],
    );
  };
  const startComment = (position: LinePosition) =>
    updateDraft(position, draftAt(position)?.body ?? "");

  const renderUnderLine = ({ side }: LinePosition, card: ReactNode) => (
    <div
      className={clsx(
        "px-3 py-1.5",
        layout === "split" ? ["w-1/2 ps-15", side === "new" && "ms-auto"] : "md:ps-25",
      )}
    >
      {card}
    </div>
  );

  const renderRow = (row: DiffRow) => {
    if ("heading" in row) {
      return <div className="bg-accent/5 px-4 font-mono text-xs/7 text-muted">{row.heading}</div>;
    }
    if ("comment" in row) return renderUnderLine(row.comment, <CommentRow comment={row.comment} />);
    if ("position" in row) {
      return renderUnderLine(
        row.position,
        <DraftRow
          draft={draftAt(row.position)!}
          onChange={(body) => updateDraft(row.position, body)}
        />,
      );
    }
    if ("file" in row) {
      const { path } = row.file;
      const open = !collapsedPaths.includes(path);
      return (
        <FileHeader
          file={row.file}
          open={open}
          onToggle={() =>
            setCollapsedPaths(
              open ? [...collapsedPaths, path] : collapsedPaths.filter((other) => other !== path),
            )
          }
        />
      );
    }
    return (
      <div className="flex divide-x">
        {row.lines.map((line, column) => (
          <DiffLine
            key={column}
            path={row.path}
            line={line}
            onComment={earlierRevision ? undefined : startComment}
            sides={layout === "unified" ? ["old", "new"] : [column ? "new" : "old"]}
          />
        ))}
      </div>
    );
  };
  return (
    <VirtualList label={t("Changes")} items={rows} getKey={getKey} rowHeight={20}>
      {renderRow}
    </VirtualList>
  );
}
