// Converts activity entries to rows. A tool call is paired with its result, and consecutive
// read-only calls collapse into one row.
import type { Activity } from "@/api/types";

export interface ActivityEntry {
  type: "entry";
  id: number;
  entry: Activity;
  result?: Activity;
  /** True for a row inside an expanded group. */
  nested?: boolean;
}

export interface CallGroup {
  type: "group";
  id: number;
  calls: ActivityEntry[];
  open: boolean;
}

export type ActivityRow = ActivityEntry | CallGroup;

export type ToolKind = "shell" | "edit" | "read" | "search" | "web" | "belay" | "other";

/** Belay's own tools are recognized by their snake_case names. */
export function toolKind(tool: string): ToolKind {
  if (/^[a-z]+(_[a-z]+)+$/.test(tool)) return "belay";
  if (/^(bash|shell|exec|command|terminal)/i.test(tool)) return "shell";
  if (/^(edit|multiedit|write|notebookedit|apply_?patch|patch)/i.test(tool)) return "edit";
  if (/^(read|view|ls$|list)/i.test(tool)) return "read";
  if (/^(grep|glob|search|find)/i.test(tool)) return "search";
  return /^(web|fetch)/i.test(tool) ? "web" : "other";
}

/** Whether this is a read or search call that succeeded. */
const isSuccessfulLookup = ({ entry, result }: ActivityEntry) =>
  result !== undefined &&
  result.ok !== false &&
  ["read", "search"].includes(toolKind(entry.tool ?? ""));

const MIN_GROUP_SIZE = 3;

/**
 * Processes all loaded entries at once, so that groups span page boundaries. A group is expanded if
 * `expandedIds` contains any of its calls, so it stays expanded as it grows at either end.
 */
export function toRows(entries: Activity[], expandedIds: ReadonlySet<number>): ActivityRow[] {
  const steps: ActivityEntry[] = [];
  const calls = new Map<string, ActivityEntry>();
  for (const entry of entries) {
    const call = entry.kind === "tool_result" && calls.get(`${entry.run} ${entry.call}`);
    if (call && !call.result) {
      call.result = entry;
      continue;
    }
    const step: ActivityEntry = { type: "entry", id: entry.id, entry };
    if (entry.kind === "tool_call" && entry.call) calls.set(`${entry.run} ${entry.call}`, step);
    steps.push(step);
  }

  const rows: ActivityRow[] = [];
  let start = 0;
  while (start < steps.length) {
    let end = start;
    while (end < steps.length && isSuccessfulLookup(steps[end]!)) end++;
    if (end - start < MIN_GROUP_SIZE) {
      rows.push(steps[start++]!);
      continue;
    }
    const groupCalls = steps.slice(start, end);
    const open = groupCalls.some((call) => expandedIds.has(call.id));
    rows.push({ type: "group", id: -groupCalls[0]!.id, calls: groupCalls, open });
    if (open) for (const call of groupCalls) rows.push({ ...call, nested: true });
    start = end;
  }
  return rows;
}

// eslint-disable-next-line no-control-regex -- the pattern must match the escape character.
export const stripAnsiCodes = (text: string) => text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");
