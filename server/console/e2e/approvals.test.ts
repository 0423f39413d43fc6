import { button, expect, messages, test } from "./support/fixtures";

test("approvals are decided in the Inbox and the thread, and their rules can be edited", async ({
  belay,
  visit,
}) => {
  const requests = ["npm run build", "npm run lint", "make", "rm -r cache"].map((shell) => ({
    shell,
    ask: true,
  }));
  await belay.agent("coder", [
    { promptIncludes: "Build it", steps: [...requests, { shell: "npm run watch", gate: "never" }] },
  ]);
  await belay.owner.call("POST /tasks", { title: "Build it", assignee: "coder" });
  const page = await visit("/inbox");
  const cards = messages(page).getByRole("region", { name: "Approval" });

  await page.getByRole("link", { name: "npm run build" }).click();
  await expect(messages(page).getByRole("article").last()).toContainText("Awaiting approval");
  await button(cards, "Always in this project").click();
  await page.getByLabel("Pattern").fill("npm run *");
  await button(page, "Allow").click();
  await expect(cards).toHaveText([/npm run build.*allowed this/, /make.*Allow once/]);
  await button(cards, "Allow once").click();
  await expect(cards).toHaveText([/npm run build/, /make.*allowed this/, /rm -r cache/]);

  await page.getByRole("link", { name: "T1", exact: true }).click();
  await button(cards, "Deny").click();
  await page.getByLabel("Reason").fill("Keep the cache");
  await button(page.getByRole("dialog"), "Deny").click();
  await expect(cards.last()).toContainText("denied this. Keep the cache");

  await expect(messages(page)).toContainText("npm run watch");
  await button(messages(page), "Stop").click();
  await expect(button(messages(page), "Stop")).toHaveCount(0);
  expect((await belay.owner.call("GET /agents/{agent}", { agent: "coder" })).lifecycle).toBe(
    "running",
  );

  await page.goto("/projects/default?tab=rules");
  await button(page, "Edit npm run *").click();
  await page.getByLabel("Pattern").fill("npm run build");
  await button(page, "Save").click();
  await button(page, "Remove npm run build").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await expect(page.getByText("No rules yet")).toBeVisible();
});

test("an implementation plan is read in the Inbox, sent back and approved", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", [
    { promptIncludes: "has approved", steps: [{ belay: "complete_task", input: {} }] },
    { promptIncludes: "Add a test", steps: [{ say: "# Fix and test" }] },
    { promptIncludes: "Mend it", steps: [{ say: "# Fix\n\n- Change `total.sh`" }] },
  ]);
  await belay.owner.call("POST /tasks", { title: "Mend it" });
  const page = await visit("/tasks/T1");
  await button(page, "Approach: Edit right away").click();
  await page.getByRole("option", { name: "Plan first" }).click();
  await expect(button(page, "Approach: Plan first")).toBeVisible();
  await belay.owner.call("POST /tasks/{task}/assign", { task: "T1", assignee: "coder" });

  await page.goto("/inbox");
  await page.getByRole("link", { name: "implementation plan: Fix" }).click();
  const cards = messages(page).getByRole("region", { name: "Implementation plan" });
  await expect(cards.getByRole("listitem")).toHaveText("Change total.sh");
  await button(cards, "Request changes").click();
  await page.getByLabel("What must change?").fill("Add a test");
  await button(page.getByRole("dialog"), "Send back").click();
  await expect(cards).toHaveText([/sent this plan back. Add a test/, /Fix and test/]);

  await page.goto("/tasks/T1");
  await button(cards, "Approve plan").click();
  await expect(page.getByText(/^Plan approved by/)).toBeVisible();
  await expect(messages(page)).toContainText("Completed");
});
