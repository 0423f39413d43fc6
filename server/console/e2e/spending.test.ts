import { button, expect, navigateTo, sidebar, test } from "./support/fixtures";

const completeTask = { belay: "complete_task", input: { summary: "Done" } };

test("usage is charted, and a budget or a pause blocks work until it is lifted", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", [{ promptIncludes: "", steps: [{ tokens: 100_000 }, completeTask] }]);
  const task = (title: string) => belay.owner.call("POST /tasks", { title, assignee: "coder" });
  const expectWaitReason = (key: string) =>
    expect.poll(
      async () => (await belay.owner.call("GET /tasks/{task}", { task: key })).waiting?.reason,
    );
  const page = await visit("/usage");
  await expect(page.getByText("No usage in this period")).toBeVisible();

  await task("First");
  await expect(page.getByRole("row", { name: "coder" })).toContainText(/711\.1K.*\$2\.00/);
  await page
    .getByRole("application", { name: "Usage over time" })
    .locator(".recharts-rectangle")
    .last()
    .hover();
  await expect(page.getByRole("status").filter({ hasText: "coder" })).toContainText("711.1K");
  await button(page.getByRole("table"), "coder").click();
  await expect(page.getByRole("row", { name: "T1" })).toContainText("$2.00");

  await button(page, "New budget").click();
  await page.getByLabel("Limit").fill("1.5");
  await button(page, "Set budget").click();
  await expect(page.getByRole("region", { name: "Budgets" })).toContainText(
    /\$1\.50 per month.*\$2\.00 usedExhausted/,
  );
  const second = await task("Second");
  await expectWaitReason(second.key).toBe("over_budget");

  await button(page, "Pause all agents").click();
  await page.getByLabel("Reason (optional)").fill("Checking the bill");
  await button(page, "Pause").click();
  await sidebar(page).getByRole("link", { name: "Inbox" }).click();
  await expect(page.getByRole("status").filter({ hasText: "has paused" })).toContainText(
    "Checking the bill",
  );
  await page.getByRole("link", { name: "Budget exhausted" }).click();
  await page.getByRole("button", { name: /^Change the budget/ }).click();
  await page.getByLabel("Limit").fill("100");
  await button(page, "Save").click();
  await expect(page.getByText("This item is resolved.")).toBeVisible();
  await expectWaitReason(second.key).toBe("paused");
  await button(page, "Resume").click();
  await belay.owner.waitForTaskState(second, "completed");

  await navigateTo(page, "/settings?tab=audit");
  await button(page, "Category").click();
  await page.getByRole("option", { name: "Spending" }).click();
  const trail = page.getByRole("group", { name: "Audit trail" });
  await expect(trail).toContainText(/spending resumed.*spending paused/);
  await expect(trail).not.toContainText("task");
  await page.getByLabel("End date").fill("2020-01-01");
  await expect(trail).toBeHidden();
});

test("a provider rate limit shows a countdown and can be retried manually", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", [
    {
      promptIncludes: "",
      steps: [{ refuse: "429 Too many requests", until: "paid" }, completeTask],
    },
  ]);
  const page = await visit("/usage");
  const task = await belay.owner.call("POST /tasks", { title: "Limited", assignee: "coder" });
  const pauses = page.getByRole("region", { name: "Paused by a provider" });
  await expect(pauses).toContainText(/scripted on coder-box.*Next retry in \d+s/);
  // Each refusal doubles the delay, so a longer countdown proves that the click started a run.
  await button(pauses, "Retry now").click();
  await expect(pauses).toContainText(/Next retry in ([6-9]|\d\d)s/);
  belay.openGate("paid");
  await button(pauses, "Retry now").click();
  await belay.owner.waitForTaskState(task, "completed");
  await expect(pauses).toBeHidden();
});
