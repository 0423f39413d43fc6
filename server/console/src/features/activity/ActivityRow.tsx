// One activity row, which expands in place to show its output or diff.
import clsx from "clsx";
import {
  Brain,
  Check,
  ChevronRight,
  CircleAlert,
  FilePen,
  FileText,
  Globe,
  Info,
  Layers,
  LoaderCircle,
  MessageSquare,
  Scissors,
  Search,
  SquareTerminal,
  Waypoints,
  Wrench,
  X,
  type LucideIcon,
} from "lucide-react";
import type { ReactNode } from "react";
import { apiUrl } from "@/api/client";
import type { Activity } from "@/api/types";
import { t } from "@/i18n";
import { formatBytes, formatDateTime, formatPreciseDuration } from "@/i18n/format";
import { Markdown } from "@/markdown/Markdown";
import { CodeBlock } from "@/ui/CodeBlock";
import { Chip } from "@/ui/indicators";
import {
  stripAnsiCodes,
  toolKind,
  type ActivityEntry,
  type CallGroup,
  type ToolKind,
} from "./rows";

const TOOL_ICONS: Record<ToolKind, LucideIcon> = {
  shell: SquareTerminal,
  edit: FilePen,
  read: FileText,
  search: Search,
  web: Globe,
  belay: Waypoints,
  other: Wrench,
};

const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

function TimestampedLine({
  at,
  nested,
  children,
}: {
  at: string;
  nested?: boolean;
  children: ReactNode;
}) {
  return (
    <div className="flex gap-2 px-2 md:px-5">
      <time
        dateTime={at}
        title={formatDateTime(at)}
        className="w-14 shrink-0 pt-1 text-xs text-muted tabular-nums max-md:hidden"
      >
        {timeOfDay.format(new Date(at))}
      </time>
      <div className={clsx("min-w-0 flex-1", nested && "ms-3.5 border-s ps-2")}>{children}</div>
    </div>
  );
}

interface ExpandableProps {
  open: boolean;
  onToggle: () => void;
}

function ExpandableSummary({
  icon: Icon,
  open,
  onToggle,
  children,
}: ExpandableProps & { icon: LucideIcon; children: ReactNode }) {
  return (
    <button
      type="button"
      aria-expanded={open}
      onClick={onToggle}
      className="group -mt-0.5 mb-0.5 flex h-7 w-full items-center gap-2 rounded-md px-1.5 text-start hover:bg-hover"
    >
      <Icon className="text-muted" />
      {children}
      <ChevronRight
        className={clsx(
          "size-3.5! text-muted",
          open ? "rotate-90" : "opacity-40 group-hover:opacity-100",
        )}
      />
    </button>
  );
}

function FullOutputLink({ entry }: { entry: Activity }) {
  if (entry.size === null) return null;
  return (
    <p className="py-1 font-sans text-xs text-muted">
      <a
        download={`output-${entry.id}.txt`}
        href={apiUrl("GET /activity/{entry}/content", { entry: entry.id })}
        className="link"
      >
        {t("Download all {size}", { size: formatBytes(entry.size) })}
      </a>{" "}
      {entry.cut && t("The line was too long and was truncated.")}
    </p>
  );
}

/** Removes the diff's file header, because the row already shows the file name. */
const stripFileHeader = ({ detail, text }: Activity) =>
  detail!.replace(`--- ${text}\n+++ ${text}\n`, "");

const mayBeTruncated = (argument: string) => argument.length > 30 || argument.includes("\n");

function CallStatusIcon({ result, live }: { result?: Activity; live: boolean }) {
  if (result?.ok === false) {
    return <X role="img" aria-label={t("Failed")} className="size-3.5! text-bad" />;
  }
  if (result) {
    return <Check role="img" aria-label={t("Succeeded")} className="size-3.5! text-good" />;
  }
  if (!live) return null;
  return (
    <LoaderCircle
      role="img"
      aria-label={t("Running")}
      className="size-3.5! animate-spin text-accent"
    />
  );
}

function ToolCall({
  call,
  result,
  live,
  ...expandable
}: ExpandableProps & { call?: Activity; result?: Activity; live: boolean }) {
  const tool = call?.tool ?? result?.tool ?? "";
  const kind = toolKind(tool);
  const input = call?.detail && (
    <CodeBlock text={stripFileHeader(call)} language={call.detail_language} />
  );
  // Raw JSON input is shown last, after the more readable parts.
  const isRawInput = call?.detail_language === "json";
  return (
    <>
      <ExpandableSummary icon={TOOL_ICONS[kind]} {...expandable}>
        {(call ?? result)?.subagent && <Chip>{t("Subagent")}</Chip>}
        <span className="max-w-1/2 shrink-0 truncate font-medium">{tool || t("Result")}</span>
        <span
          className={clsx("flex-1 truncate text-soft", kind !== "belay" && "font-mono text-xs")}
        >
          {(call ?? result)?.text.slice(0, 300)}
        </span>
        {call && result && (
          <span className="text-xs text-muted tabular-nums">
            {formatPreciseDuration(Date.parse(result.at) - Date.parse(call.at))}
          </span>
        )}
        <CallStatusIcon result={result} live={live} />
      </ExpandableSummary>
      {expandable.open && (
        <div className="flex flex-col gap-1.5 ps-7.5 pb-3">
          {call && mayBeTruncated(call.text) && (!input || isRawInput) && (
            <CodeBlock text={call.text} language={kind === "shell" ? "bash" : null} wrap />
          )}
          {!isRawInput && input}
          {result?.text ? (
            <CodeBlock text={stripAnsiCodes(result.text)} />
          ) : (
            !input && <p className="text-xs text-muted">{t("No output")}</p>
          )}
          {result && <FullOutputLink entry={result} />}
          {isRawInput && input}
        </div>
      )}
    </>
  );
}

function IconLine({
  icon: Icon,
  className,
  children,
}: {
  icon: LucideIcon;
  className?: string;
  children: ReactNode;
}) {
  return (
    <div className={clsx("flex gap-2 px-1.5 pt-0.5 pb-2", className)}>
      <Icon className="mt-0.5" />
      <div className="min-w-0 flex-1 wrap-anywhere">{children}</div>
    </div>
  );
}

/** Longer output lines are truncated until the user expands them. */
const MAX_LINE_CHARS = 600;

function EntryContent({
  row: { entry, result },
  live,
  ...expandable
}: ExpandableProps & { row: ActivityEntry; live: boolean }) {
  switch (entry.kind) {
    case "tool_call":
      return <ToolCall call={entry} result={result} live={live} {...expandable} />;
    case "tool_result":
      return <ToolCall result={entry} live={live} {...expandable} />;
    case "text":
      return (
        <IconLine icon={MessageSquare} className="[&_.prose]:text-sm [&>svg]:text-muted">
          <Markdown text={entry.text} />
          <FullOutputLink entry={entry} />
        </IconLine>
      );
    case "thinking":
      return (
        <>
          <ExpandableSummary icon={Brain} {...expandable}>
            <span className="shrink-0 font-medium text-muted">{t("Thinking")}</span>
            <span className="flex-1 truncate text-muted">
              {!expandable.open && entry.text.slice(0, 300)}
            </span>
          </ExpandableSummary>
          {expandable.open && (
            <p className="ps-7.5 pb-3 wrap-anywhere whitespace-pre-wrap text-soft">{entry.text}</p>
          )}
        </>
      );
    case "status":
      return (
        <IconLine icon={Info} className="text-muted">
          {entry.text}
        </IconLine>
      );
    case "error":
      return (
        <IconLine icon={CircleAlert} className="whitespace-pre-wrap text-bad">
          {entry.text}
        </IconLine>
      );
    case "gap":
      return (
        <IconLine icon={Scissors} className="text-warn">
          {entry.text || t("Output was lost here.")}
        </IconLine>
      );
    case "output": {
      const text = stripAnsiCodes(entry.text);
      const truncated = text.length > MAX_LINE_CHARS && !expandable.open;
      return (
        <div className="min-h-6 px-1.5 py-0.5 font-mono text-xs/5 break-all whitespace-pre-wrap text-soft">
          {entry.stderr && <span className="me-2 font-sans text-warn select-none">stderr</span>}
          {truncated ? text.slice(0, MAX_LINE_CHARS) : text}
          {truncated && (
            <button type="button" onClick={expandable.onToggle} className="link ms-2 font-sans">
              {t("Show more")}
            </button>
          )}
          <FullOutputLink entry={entry} />
        </div>
      );
    }
  }
}

export function EntryRow(props: ExpandableProps & { row: ActivityEntry; live: boolean }) {
  return (
    <TimestampedLine at={props.row.entry.at} nested={props.row.nested}>
      <EntryContent {...props} />
    </TimestampedLine>
  );
}

export function GroupRow({ group, onToggle }: { group: CallGroup; onToggle: () => void }) {
  const counts = new Map<string, number>();
  for (const { entry } of group.calls) counts.set(entry.tool!, (counts.get(entry.tool!) ?? 0) + 1);
  return (
    <TimestampedLine at={group.calls[0]!.entry.at}>
      <ExpandableSummary icon={Layers} open={group.open} onToggle={onToggle}>
        <span className="shrink-0 font-medium">{t("{n} lookups", { n: group.calls.length })}</span>
        <span className="flex-1 truncate text-xs text-muted">
          {[...counts].map(([tool, n]) => `${tool} ×${n}`).join(" · ")}
        </span>
        <Check role="img" aria-label={t("Succeeded")} className="size-3.5! text-good" />
      </ExpandableSummary>
    </TimestampedLine>
  );
}
