// The rows of a diff: file headers, lines and comments.
import clsx from "clsx";
import { ChevronRight, X } from "lucide-react";
import type { LineComment, Side } from "@/api/types";
import { t } from "@/i18n";
import { Markdown } from "@/markdown/Markdown";
import { ActorLabel } from "@/ui/actors";
import { IconButton } from "@/ui/Button";
import { syntaxHighlighter } from "@/ui/CodeBlock";
import { Chip } from "@/ui/indicators";
import { RelativeTime } from "@/ui/time";
import type { CommentDraft, LinePosition } from "./commentDrafts";
import type { ChangedFile, PatchLine } from "./patch";

export function DiffStat({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span className="flex shrink-0 gap-1.5 text-xs font-medium tabular-nums">
      <span className="text-good">+{additions}</span>
      <span className="text-bad">−{deletions}</span>
    </span>
  );
}

export function FileHeader({
  file,
  open,
  onToggle,
}: {
  file: ChangedFile;
  open: boolean;
  onToggle: () => void;
}) {
  return (
    <button
      type="button"
      aria-expanded={open}
      onClick={onToggle}
      className="-mt-px flex h-10 w-full items-center gap-2 border-y bg-sunken px-3 text-start"
    >
      <ChevronRight className={clsx("text-muted", open && "rotate-90")} />
      <span className="truncate font-mono text-xs font-medium">
        {[file.renamedFrom, file.path].filter(Boolean).join(" → ")}
      </span>
      {file.change !== "edited" && (
        <Chip>{file.change === "added" ? t("Added") : t("Deleted")}</Chip>
      )}
      {file.binary && <Chip>{t("Binary")}</Chip>}
      <span className="flex-1" />
      <DiffStat {...file} />
    </button>
  );
}

/** Returns the side and line number that a comment uses to refer to this line. */
export const linePosition = (path: string, line: PatchLine): LinePosition =>
  line.new ? { path, side: "new", line: line.new } : { path, side: "old", line: line.old! };

const LINE_BACKGROUNDS = { "+": "bg-good/7", "-": "bg-bad/7", " ": "" };
const MAX_HIGHLIGHT_CHARS = 1000;

/**
 * Marks the changed part of a line. The marker is drawn behind the line and wraps the same way, so
 * the syntax-highlighted text does not have to be split.
 */
function ChangedRangeMarker({
  line: { text, sign },
  edited: [from, to],
}: {
  line: PatchLine;
  edited: [number, number];
}) {
  const textClass = "before:content-[attr(data-text)]";
  return (
    <span aria-hidden className="pointer-events-none text-transparent">
      <span data-text={text.slice(0, from)} className={textClass} />
      <span
        data-text={text.slice(from, to)}
        className={clsx(textClass, "rounded-xs py-0.5", sign === "+" ? "bg-good/12" : "bg-bad/12")}
      />
      <span data-text={text.slice(to)} className={textClass} />
    </span>
  );
}

interface DiffLineProps {
  path: string;
  line?: PatchLine;
  /** The sides whose line numbers are shown. */
  sides: Side[];
  onComment?: (position: LinePosition) => void;
}

export function DiffLine({ path, line, sides, onComment }: DiffLineProps) {
  const HighlightedCode = syntaxHighlighter.use()?.HighlightedCode;
  if (!line) return <div className="flex-1 bg-sunken" />;
  const position = linePosition(path, line);
  const label =
    position.side === "new"
      ? t("Comment on line {n}", { n: position.line })
      : t("Comment on removed line {n}", { n: position.line });
  return (
    <div className={clsx("flex min-w-0 flex-1 font-mono text-xs/5", LINE_BACKGROUNDS[line.sign])}>
      <button
        type="button"
        aria-label={label}
        title={onComment && label}
        disabled={!onComment}
        onClick={() => onComment?.(position)}
        className="flex shrink-0 items-start text-muted select-none enabled:hover:bg-accent-fill enabled:hover:text-white"
      >
        {sides.map((side) => (
          <span key={side} className="w-10 pe-2 text-end max-md:w-8">
            {line[side]}
          </span>
        ))}
      </button>
      <span className="w-5 shrink-0 text-center text-muted select-none">{line.sign}</span>
      <div className="grid min-w-0 flex-1 grid-cols-1 pe-3 wrap-anywhere whitespace-pre-wrap *:[grid-area:1/1]">
        {line.edited && <ChangedRangeMarker line={line} edited={line.edited} />}
        <code className="relative">
          {HighlightedCode && line.text.length < MAX_HIGHLIGHT_CHARS ? (
            <HighlightedCode text={line.text} language={path.split(".").at(-1)!} />
          ) : (
            line.text
          )}
        </code>
      </div>
    </div>
  );
}

export function CommentRow({ comment }: { comment: LineComment }) {
  return (
    <div className="card max-w-xl p-3">
      <p className="mb-1 flex items-center gap-2">
        <ActorLabel name={comment.author} className="font-medium" />
        <RelativeTime at={comment.at} className="text-xs" />
      </p>
      <Markdown text={comment.body} />
    </div>
  );
}

export function DraftRow({
  draft,
  onChange,
}: {
  draft: CommentDraft;
  onChange: (body?: string) => void;
}) {
  return (
    <div className="card flex max-w-xl items-start border-accent/60 p-1">
      <textarea
        aria-label={t("Your comment")}
        placeholder={t("What should change here?")}
        autoFocus={draft.body === ""}
        value={draft.body}
        onChange={(event) => onChange(event.target.value)}
        onBlur={() => {
          if (!draft.body.trim()) onChange();
        }}
        className="field-sizing-content min-h-14 min-w-0 flex-1 resize-none px-2 py-1 text-base outline-none"
      />
      <IconButton label={t("Discard")} icon={X} onClick={() => onChange()} />
    </div>
  );
}
