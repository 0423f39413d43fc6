import { button, composer, expect, messages, PHONE, sidebar, test } from "./support/fixtures";

const ASKING_SCRIPT = `
if grep -q "Use SQLite"; then
  belay api complete_task summary="Stored in SQLite"
else
  belay api request_input question="Which database?" choices="Postgres" choices="SQLite"
fi`;

test("a user answers a question and verifies the result from the Inbox", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", ASKING_SCRIPT);
  const page = await visit("/inbox");
  await expect(page.getByText("Your Inbox is empty")).toBeVisible();
  const task = await belay.owner.call("POST /tasks", {
    title: "Store the orders",
    assignee: "coder",
  });

  await page.getByRole("link", { name: "Which database?" }).click();
  await page.getByLabel("Your answer").fill("Use SQLite");
  await page.keyboard.press("Enter");
  await expect(messages(page)).toContainText("answered: Use SQLite");
  await expect(page.getByText("This item is resolved.")).toBeVisible();

  await button(page, "Next").click();
  await expect(page.getByRole("region", { name: "Result from coder" })).toContainText(
    "Stored in SQLite",
  );
  await button(page, "Verify").click();
  await belay.owner.waitForTaskState(task, "verified");
  await expect(page.getByText("Your Inbox is empty")).toBeVisible();
});

test("on a phone, a user creates a task, answers its question and posts in a thread", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", ASKING_SCRIPT.replace('choices="SQLite"', 'choices="Use SQLite"'));
  await belay.owner.call("POST /tasks", { title: `A title with no spaces ${"x".repeat(200)}` });
  const page = await visit("/", PHONE);
  const expectNoHorizontalScroll = async () =>
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(
      PHONE.viewport.width,
    );
  await expect(page.getByRole("heading", { name: "Inbox", exact: true })).toBeVisible();

  await sidebar(page).getByRole("link", { name: "Tasks" }).tap();
  await button(page, "New task").tap();
  await page.getByLabel("Title").fill("Store the orders");
  await page.getByRole("button", { name: "Assignee: No assignee" }).tap();
  await page.getByRole("option", { name: "coder" }).tap();
  await button(page, "Create task").tap();
  await expect(page.getByRole("link", { name: "Store the orders" })).toContainText(
    "Awaiting an answer",
  );
  await expectNoHorizontalScroll();

  await sidebar(page).getByRole("link", { name: "Inbox" }).tap();
  await page.getByRole("link", { name: "Which database?" }).tap();
  await button(page, "Use SQLite").tap();
  await belay.owner.waitForTaskState({ key: "T2" }, "completed");

  await page.goto("/tasks/T1");
  await composer(page).fill("Written on a train");
  await button(page, "Send").tap();
  await expect(messages(page).getByText("Written on a train")).toBeInViewport();
  await expectNoHorizontalScroll();
  await page.getByRole("tab", { name: "Details" }).tap();
  await expect(page.getByRole("button", { name: "Priority: Normal" })).toBeVisible();
});

test("the activity log groups and expands tool calls, and follows new output", async ({
  belay,
  visit,
}) => {
  const reads = ["a.ts", "b.ts", "c.ts"].map((read) => ({ read }));
  const output = Array.from({ length: 30 }, (_, n) => `case ${n + 1} failed`).join("\n");
  const laterSteps = Array.from({ length: 60 }, (_, n) => ({ shell: `make target-${n + 1}` }));
  const steps = [
    ...reads,
    { shell: "npm test", output, failed: true },
    { write: "a.ts", text: "const fixed = true;\n" },
    { gate: "go" },
    ...laterSteps,
    { gate: "never" },
  ];
  await belay.agent("coder", [{ promptIncludes: "", steps }]);
  await belay.owner.call("POST /tasks", { title: "Fix the tests", assignee: "coder" });
  const page = await visit("/tasks/T1");
  await page.getByRole("tab", { name: "Thread" }).press("ArrowRight");
  const log = page.getByRole("log", { name: "Activity" });

  await log.getByRole("button", { name: "3 lookups" }).click();
  await expect(log.getByRole("button", { name: /Read b\.ts/ })).toBeVisible();
  await log.getByRole("button", { name: /Edit a\.ts/ }).click();
  await expect(log).toContainText("+const fixed = true;");
  await log.getByRole("button", { name: /npm test.*Failed/ }).click();
  await expect(log).toContainText("case 20 failed");
  await expect(log).not.toContainText("case 21 failed");
  await button(log, "Show all 30 lines").click();
  await expect(log).toContainText("case 30 failed");

  await button(page, "Jump to latest").click();
  belay.openGate("go");
  await expect(log.getByText("make target-60")).toBeInViewport();
});

test("a task created from an issue is found by filters that are stored in the URL", async ({
  belay,
  visit,
}) => {
  await belay.owner.call("POST /tasks", { title: "Something else" });
  const page = await visit("/issues");
  await expect(page.getByText("No issues here")).toBeVisible();
  await page.keyboard.press("Control+k");
  await page.keyboard.type("new issue");
  await page.keyboard.press("Enter");
  await page.getByLabel("Title").fill("Totals are wrong");
  await page.getByRole("button", { name: "Priority: Normal" }).click();
  await page.getByRole("option", { name: "Urgent" }).click();
  await button(page, "Create issue").click();
  await button(page, "Create task from issue").click();
  await button(page, "Create task").click();
  await expect(page.getByRole("complementary").getByRole("link", { name: "T2" })).toBeVisible();

  await page.keyboard.type("gt");
  await expect(page.getByText("Something else")).toBeVisible();
  await button(page, "Priority").click();
  await page.getByRole("option", { name: "Urgent" }).click();
  await expect(page).toHaveURL(/priority=urgent/);
  await page.reload();
  await expect(page.getByRole("region", { name: "Open" }).getByRole("link")).toHaveText([
    /Totals are wrong/,
  ]);

  await belay.owner.call("POST /tasks/{task}/block", { task: "T2", reason: "No access" });
  await expect(page.getByRole("main").getByRole("region").first()).toContainText(
    /Blocked.*Totals are wrong/,
  );
});
