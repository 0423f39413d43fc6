import { AxeBuilder } from "@axe-core/playwright";
import { button, expect, test } from "./support/fixtures";

test("the merge queue's page follows its tasks from their order to a flaky check", async ({
  belay,
  visit,
}) => {
  const { owner } = belay;
  const project = "default";
  const repo = await belay.repository("shop", { "README.md": "A shop\n" });
  await belay.agent("coder", 'echo done > "$BELAY_TASK.txt"');
  await owner.call("PATCH /projects/{project}", { project, repo });
  for (const task of [
    { title: "Round totals" },
    { title: "Fix login", priority: "urgent" },
  ] as const) {
    const created = await owner.call("POST /tasks", { ...task, assignee: "coder" });
    await owner.waitForTaskState(created, "completed");
  }

  const page = await visit("/projects/default?tab=repository");
  // The check waits for a gate, and fails only the first time.
  await page.getByLabel("Check command").fill(
    `until [ -e ${belay.path("gates/check")} ]; do sleep 0.1; done
if mkdir ${belay.path("failed")}; then echo '<b>Timed out</b>'; exit 1; fi`,
  );
  await page.getByLabel("Check several tasks together").uncheck();
  await button(page, "Save").click();
  await expect
    .poll(() => owner.call("GET /projects/{project}", { project }))
    .toMatchObject({ merge_batching: false });
  await page.getByRole("tab", { name: "Merge queue" }).click();
  await expect(page.getByText("The merge queue is empty")).toBeVisible();

  await owner.call("POST /pause", {});
  for (const task of ["T1", "T2"]) await owner.call("POST /tasks/{task}/merge", { task });
  const order = page.getByRole("region", { name: "Order" });
  await expect(order.getByRole("listitem")).toHaveText([/Fix login.*Paused/, /Round totals/]);
  await expect(order).toContainText("Batching is off");

  await owner.call("PATCH /projects/{project}", { project, merge_batching: true });
  await owner.call("POST /resume", {});
  const underTest = page.getByRole("region", { name: "Under test" });
  await expect(underTest.getByRole("listitem")).toHaveText([/T2, T1.*coder-box/]);
  await expect(order.getByRole("listitem")).toHaveText([/Under test/, /Under test/]);
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().include("main").analyze();
  expect(violations.filter(({ impact }) => impact === "serious" || impact === "critical")).toEqual(
    [],
  );

  await order.getByRole("link", { name: "Round totals" }).click();
  await page.getByRole("complementary").getByRole("link", { name: "Merging" }).click();
  belay.openGate("check");
  await expect(page.getByText("The merge queue is empty")).toBeVisible();
  const flaky = page.getByRole("region", { name: "Flaky checks" });
  await flaky.getByText("coder-box").click();
  await expect(flaky.locator("pre")).toContainText("<b>Timed out</b>");
});
