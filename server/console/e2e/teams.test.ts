import { button, expect, navigateTo, pickOption, test } from "./support/fixtures";

test("a plan can be built, assigned to a team, and followed in its graph", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", 'gate "$BELAY_TASK"');
  await belay.owner.call("POST /tasks", { title: "Ship orders" });
  const page = await visit("/fleet?tab=teams");
  await button(page, "New team").click();
  await page.getByLabel("Name").fill("crew");
  await page.getByLabel("Members").selectOption("Existing agents");
  await page.getByRole("checkbox", { name: "coder" }).check();
  await button(page, "Create team").click();
  await expect(page.getByRole("region", { name: "Teams" })).toContainText("crewcoder");

  await navigateTo(page, "/tasks/T1");
  for (const title of ["Add the table", "Show the page"]) {
    await button(page, "Sub-task").click();
    await page.getByLabel("Title").fill(title);
    await pickOption(page, "Assignee: No assignee", "crew");
    await button(page, "Create task").click();
    await expect(page.getByRole("list", { name: "Sub-tasks" })).toContainText(title);
  }
  await page.getByRole("link", { name: "T3 Show the page" }).click();
  await expect(button(page, "Assignee: crew")).toBeVisible();
  await pickOption(page, "Dependency", "T1 Ship orders");
  await expect(page.getByRole("alert")).toContainText(/T1.*T3|T3.*T1/);
  await pickOption(page, "Dependency", "T2 Add the table");

  await page.getByRole("tab", { name: "Plan" }).click();
  const node = (name: RegExp) =>
    page.getByRole("group", { name: "Graph" }).getByRole("link", { name });
  const first = node(/^Running T2 coder/);
  const second = node(/^Open T3 crew.*Needs T2/);
  await expect(second).toBeVisible();
  expect((await first.boundingBox())!.y).toBeLessThan((await second.boundingBox())!.y);
  belay.openGate("T2");
  await expect(node(/^Running T3 coder/)).toBeVisible();
  await expect(page.getByText("1 of 3 completed")).toBeVisible();
});

test("an elastic team is one row that expands, and a run shows its model", async ({
  belay,
  visit,
}) => {
  await belay.worker("box", { scripted: "true" });
  const page = await visit("/fleet?tab=teams");
  await button(page, "New team").click();
  await page.getByLabel("Name").fill("crew");
  await page.getByLabel("Size").fill("2");
  await button(page, "Create team").click();
  await expect(page.getByRole("region", { name: "Teams" })).toContainText("0 of 2 working");

  await page.getByRole("tab", { name: "Agents" }).click();
  const members = page.getByRole("link", { name: /crew-\d/ });
  await expect(page.getByRole("row", { name: /crew.*Team of 2/ })).toBeVisible();
  await expect(members).toHaveCount(0);
  await button(page, "crew").click();
  await expect(members).toHaveCount(2);

  await navigateTo(page, "/projects/default");
  await button(page.getByRole("main"), "New task").click();
  await page.getByLabel("Title").fill("Think hard");
  await button(page, "Assignee: No assignee").click();
  await page.getByPlaceholder("Assignee…").fill("crew");
  await expect(page.getByRole("option", { name: "crew" })).toHaveText([/Team/, /crew-1/, /crew-2/]);
  await page.keyboard.press("Enter");
  await expect(button(page, "Assignee: crew")).toBeVisible();
  await button(page, "Choose model and effort").click();
  await page.getByLabel("Model", { exact: true }).fill("large");
  await page.getByLabel("Effort", { exact: true }).selectOption("High");
  await button(page, "Create task").click();
  await page.getByRole("link", { name: "Created T1" }).click();
  await expect(page.getByText("large · Effort: High")).toBeVisible();
});

test("stalled work is moved, retried, reassigned and canceled from the Inbox", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", "gate never");
  await belay.worker("spare", { scripted: 'belay api block_task reason="Stuck on $BELAY_AGENT"' });
  await belay.owner.call("POST /agents", { name: "other", worker: "spare", runtime: "scripted" });
  const task = await belay.owner.call("POST /tasks", { title: "Migrate", assignee: "coder" });
  const page = await visit("/settings?tab=deadlines");
  await page.getByLabel("Worker offline with work", { exact: true }).fill("1");
  await page.getByLabel("Worker offline with work: unit").selectOption("seconds");
  await button(page, "Save").click();
  await expect(page.getByText("Saved")).toBeVisible();
  await belay.owner.waitForTaskState(task, "running");
  await belay.kill("coder-box");

  await navigateTo(page, "/inbox");
  await page.getByRole("link", { name: "Worker lost" }).click();
  await button(page, "Move").click();
  await page.getByRole("dialog").getByLabel("Worker").selectOption("spare");
  await button(page.getByRole("dialog"), "Move").click();
  const blocked = page.getByRole("link", { name: "Stuck on coder" });
  await blocked.click();
  await button(page, "Retry").click();
  await button(page, "Next").click();
  await pickOption(page, "Reassign", "other");
  await page.getByRole("link", { name: "Stuck on other" }).click();
  await button(page, "Cancel work").click();
  await button(page.getByRole("dialog"), "Cancel work").click();
  await belay.owner.waitForTaskState(task, "canceled");

  await navigateTo(page, "/agents/coder");
  await button(page, "Change").click();
  await page.getByLabel("Move started work after", { exact: true }).fill("90");
  await button(page, "Save").click();
  await expect(page.getByText("May move after 1m 30s")).toBeVisible();
});
