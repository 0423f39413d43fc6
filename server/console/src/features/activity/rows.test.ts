import { expect, test } from "vitest";
import type { Activity } from "@/api/types";
import { toRows } from "./rows";

/** `Read` is a successful call, `Read!` a failed call, and `Read?` a call with no result yet. */
function makeEntries(...tools: string[]) {
  return tools.flatMap((spec, index) => {
    const shared = { run: "run", call: `call-${index}`, tool: spec.replace(/[!?]/, "") };
    const call = { ...shared, id: index * 2 + 1, kind: "tool_call" };
    const result = { ...shared, id: index * 2 + 2, kind: "tool_result", ok: !spec.endsWith("!") };
    return spec.endsWith("?") ? [call] : [call, result];
  }) as Activity[];
}

const summarizeRows = (activity: Activity[], expandedIds: number[] = []) =>
  toRows(activity, new Set(expandedIds)).map((row) =>
    row.type === "group" ? row.calls.length : row.entry.tool,
  );

test("only three or more consecutive successful lookups are grouped", () => {
  expect(summarizeRows(makeEntries("Read", "Grep", "Read", "Bash", "Read", "Read"))).toEqual([
    3,
    "Bash",
    "Read",
    "Read",
  ]);
  expect(summarizeRows(makeEntries("Read", "Read!", "Read", "Read", "Read?"))).toEqual(
    Array(5).fill("Read"),
  );
  expect(summarizeRows(makeEntries("Edit", "Edit", "Edit"))).toEqual(["Edit", "Edit", "Edit"]);
});

test("a group extends into an older page and stays expanded", () => {
  const activity = makeEntries("Read", "Read", "Grep", "Grep", "Grep");
  expect(summarizeRows(activity.slice(4))).toEqual([3]);
  expect(summarizeRows(activity)).toEqual([5]);
  expect(summarizeRows(activity, [5])).toEqual([5, "Read", "Read", "Grep", "Grep", "Grep"]);
});

test("a result is paired only with a call from the same run", () => {
  const [call, result] = makeEntries("Bash") as [Activity, Activity];
  expect(toRows([call, result], new Set())).toHaveLength(1);
  expect(toRows([call, { ...result, run: "another" }], new Set())).toHaveLength(2);
});
