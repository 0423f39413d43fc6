import { beforeEach, expect, test, vi } from "vitest";

function openTab() {
  vi.resetModules();
  return import("./storage");
}

beforeEach(() => {
  const items: Record<string, string> = Object.create({
    getItem: (key: string) => items[key] ?? null,
    setItem: (key: string, value: string) => (items[key] = value),
    removeItem: (key: string) => delete items[key],
  });
  vi.stubGlobal("localStorage", items);
});

test("no tab can store private data after a sign-out", async () => {
  const tabs = [await openTab(), await openTab()];
  for (const tab of tabs) tab.claimPrivateData("mei");

  tabs[0]!.clearPrivateData();
  for (const tab of tabs) tab.privateStorage.set("outbox", ["late message"]);
  expect(Object.keys(localStorage)).toEqual([]);
});

test("a tab of the previous user cannot write to the next user's data", async () => {
  const previousTab = await openTab();
  previousTab.claimPrivateData("mei");
  const nextTab = await openTab();
  nextTab.claimPrivateData("jonas");

  nextTab.privateStorage.set("outbox", ["from jonas"]);
  previousTab.privateStorage.set("outbox", ["from mei"]);
  expect(nextTab.privateStorage.get("outbox")).toEqual(["from jonas"]);
});
