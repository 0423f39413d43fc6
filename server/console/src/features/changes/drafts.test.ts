import { expect, test, vi } from "vitest";
import type { Task } from "@/api/types";

function openTab() {
  vi.resetModules();
  return import("./drafts");
}

test("drafts that two tabs write on different tasks both survive a reload", async () => {
  const storage = new Map<string, string>();
  vi.stubGlobal("localStorage", { getItem: storage.get.bind(storage), setItem: storage.set.bind(storage) });
  const tasks = ["one", "two"].map((id) => ({ id, commit: "abc" }) as Task);
  const draftOn = (task: Task) => [{ path: "a.txt", side: "new" as const, line: 1, body: `About ${task.id}` }];

  const tabs = [await openTab(), await openTab()];
  tasks.forEach((task, n) => tabs[n]!.setDrafts(task, draftOn(task)));

  const reloaded = await openTab();
  for (const task of tasks) await reloaded.sendDrafts(task, async (sent) => expect(sent).toEqual(draftOn(task)));
});
