import { expect, test, vi } from "vitest";
import type { Task } from "@/api/types";

function openTab() {
  vi.resetModules();
  return import("./commentDrafts");
}

test("drafts that two tabs write on different tasks both survive a reload", async () => {
  const storage = new Map<string, string>();
  vi.stubGlobal("localStorage", {
    getItem: storage.get.bind(storage),
    setItem: storage.set.bind(storage),
  });
  const tasks = ["one", "two"].map((id) => ({ id, commit: "abc" }) as Task);
  const draftsFor = (task: Task) => [
    { path: "a.txt", side: "new" as const, line: 1, body: `About ${task.id}` },
  ];

  const tabs = [await openTab(), await openTab()];
  for (const [index, task] of tasks.entries()) tabs[index]!.setDrafts(task, draftsFor(task));

  const reloaded = await openTab();
  for (const task of tasks) {
    await reloaded.sendDrafts(task, async (sent) => expect(sent).toEqual(draftsFor(task)));
  }
});
