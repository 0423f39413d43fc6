import { button, expect, pick, show, test } from "./support/test";

test("a plan is put together, taken by a team, and watched in its graph", async ({ belay, visit }) => {
  await belay.agent("coder", 'gate "$BELAY_TASK"');
  await belay.owner.call("POST /tasks", { title: "Ship orders" });
  const page = await visit("/fleet?tab=teams");
  await button(page, "New team").click();
  await page.getByLabel("Name").fill("crew");
  await page.getByRole("checkbox", { name: "coder" }).check();
  await button(page, "Create team").click();
  await expect(page.getByRole("region", { name: "Teams" })).toContainText("crewcoder");

  await show(page, "/tasks/T1");
  for (const title of ["Add the table", "Show the page"]) {
    await button(page, "Sub-task").click();
    await page.getByLabel("Title").fill(title);
    await pick(page, "Assignee: No assignee", "crew");
    await button(page, "Create task").click();
    await expect(page.getByRole("list", { name: "Sub-tasks" })).toContainText(title);
  }
  await page.getByRole("link", { name: "T3 Show the page" }).click();
  await expect(button(page, "Assignee: crew")).toBeVisible();
  await pick(page, "Dependency", "T1 Ship orders");
  await expect(page.getByRole("alert")).toContainText(/T1.*T3|T3.*T1/);
  await pick(page, "Dependency", "T2 Add the table");

  await page.getByRole("tab", { name: "Plan" }).click();
  const node = (name: RegExp) => page.getByRole("group", { name: "Graph" }).getByRole("link", { name });
  const [first, second] = [node(/^Running T2 coder/), node(/^Open T3 crew.*Needs T2/)];
  await expect(second).toBeVisible();
  expect((await first.boundingBox())!.y).toBeLessThan((await second.boundingBox())!.y);
  belay.open("T2");
  await expect(node(/^Running T3 coder/)).toBeVisible();
  await expect(page.getByText("1 of 3 completed")).toBeVisible();
});

test("stalled work is moved, retried, reassigned and canceled from the Inbox", async ({ belay, visit }) => {
  await belay.agent("coder", "gate never");
  await belay.worker("spare", { scripted: 'belay api block_task reason="Stuck on $BELAY_AGENT"' });
  await belay.owner.call("POST /agents", { name: "other", worker: "spare", runtime: "scripted" });
  const task = await belay.owner.call("POST /tasks", { title: "Migrate", assignee: "coder" });
  const page = await visit("/settings?tab=deadlines");
  await page.getByLabel("A worker offline with work", { exact: true }).fill("1");
  await page.getByLabel("A worker offline with work: unit").selectOption("seconds");
  await button(page, "Save").click();
  await expect(page.getByText("Saved")).toBeVisible();
  await belay.owner.taskIn(task, "running");
  await belay.kill("coder-box");

  await show(page, "/inbox");
  await page.getByRole("link", { name: "Worker lost" }).click();
  await button(page, "Move").click();
  await page.getByRole("dialog").getByLabel("Worker").selectOption("spare");
  await button(page.getByRole("dialog"), "Move").click();
  const blocked = page.getByRole("link", { name: "Stuck on coder" });
  await blocked.click();
  await button(page, "Retry").click();
  await button(page, "Next").click();
  await pick(page, "Reassign", "other");
  await page.getByRole("link", { name: "Stuck on other" }).click();
  await button(page, "Cancel the work").click();
  await button(page.getByRole("dialog"), "Cancel the work").click();
  await belay.owner.taskIn(task, "canceled");

  await show(page, "/agents/coder");
  await button(page, "Change").click();
  await page.getByLabel("Move work that has begun after", { exact: true }).fill("90");
  await button(page, "Save").click();
  await expect(page.getByText("May move after 1m 30s")).toBeVisible();
});
