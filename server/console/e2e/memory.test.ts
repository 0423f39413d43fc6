import {
  button,
  composer,
  expect,
  messages,
  navigateTo,
  selectMenuAction,
  test,
} from "./support/fixtures";

const NOTE_TAKER_SCRIPT = `
if [ -z "$BELAY_TASK" ]; then echo "Nothing to add"; exit; fi
if grep -q "Deploy"; then belay api set_reminder text="Look at the rollout" in_seconds=3600; exit; fi
belay api remember text="The staging database is on port 5432"`;

test("notes can be edited, compared and rolled back, and the composer suggests slash commands", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", NOTE_TAKER_SCRIPT);
  const page = await visit("/agents/coder?tab=memory");
  await belay.owner.call("POST /tasks", { title: "Look around", assignee: "coder" });
  const note = page.getByRole("article", { name: "N1" });
  await selectMenuAction(page, note, "Edit");
  await page.getByLabel("Text").fill("The staging database is on port 6543");
  await button(page, "Save").click();
  await expect(note).toContainText("6543");

  await button(note, "History").click();
  await expect(page.getByRole("deletion")).toHaveText("5432");
  await expect(page.getByRole("insertion")).toHaveText("6543");
  await page.getByRole("button", { name: /^Version 1.*coder/ }).click();
  await button(page, "Roll back to version 1").click();
  await expect(page.getByRole("insertion")).toHaveText("5432");
  await button(page, "Close").click();
  await selectMenuAction(page, note, "Forget");
  await expect(note).toBeHidden();
  await button(page, "Forgotten").click();
  await button(note, "Restore").click();
  await button(page, "Current").click();
  await expect(note).toContainText("5432");
  await page.getByRole("searchbox").fill("payments");
  await expect(note).toBeHidden();

  const reflection = page.getByRole("region", { name: "Reflection" });
  await button(reflection, "Change").click();
  await page.getByLabel("Reflect automatically").check();
  await button(page, "Save").click();
  await expect(reflection).toContainText(/On.*Next/);
  await button(reflection, "Reflect now").click();
  await reflection.getByRole("link").click();
  await expect(messages(page)).toContainText("Nothing to add");

  await belay.owner.call("POST /tasks", { title: "Deploy", assignee: "coder" });
  await navigateTo(page, "/schedules?tab=reminders");
  await page.getByRole("link", { name: "Look at the rollout" }).click();
  await composer(page).pressSequentially("/sta");
  await expect(page.getByRole("option")).toHaveText([/^\/status/]);
  await composer(page).press("Enter");
  await expect(composer(page)).toHaveValue("/status ");
  await composer(page).press("Enter");
  await expect(messages(page).getByRole("article", { name: "belay" })).toContainText(/reminder/i);
});
