import { symlinkSync } from "node:fs";
import { button, expect, messages, test } from "./support/fixtures";

test("a worker's page gives the remedy, and a rule can deny in all projects", async ({
  belay,
  visit,
}) => {
  await belay.worker("box", { idle: "true" });
  const page = await visit("/workers/box");
  await expect(page.getByText("apt-get install bubblewrap")).toBeVisible();

  await page.goto("/settings?tab=rules");
  await button(page, "New rule").click();
  await page.getByLabel("Effect").selectOption("Deny");
  await page.getByLabel("Pattern").fill("git push *");
  await page.getByLabel("Reason").fill("Belay pushes");
  await button(page, "Save").click();
  await expect(page.getByText(/Deny · Bash.*Belay pushes/)).toBeVisible();
});

test("a new agent gets auto, and a refused host is allowed for the project", async ({
  belay,
  visit,
}) => {
  test.skip(process.platform !== "linux", "needs bubblewrap");
  symlinkSync("/usr/bin/bwrap", belay.path("bin/bwrap"));
  // The proxy refuses the first run, so nothing needs to listen at this address.
  const script = `grep -q "now allows" || /usr/bin/curl -fsS --noproxy "" http://127.0.0.2:9`;
  const settings = `[sandbox]\nallow_hosts = ["127.0.0.2"]\nread = ["${belay.path("box.fetch")}"]`;
  await belay.worker("box", { fetch: script }, settings);

  const page = await visit("/fleet");
  await button(page, "New agent").first().click();
  await page.getByLabel("Name", { exact: true }).fill("coder");
  await expect(page.getByLabel("Allowed without approval")).toHaveValue("auto");
  await button(page, "Create agent").click();
  await expect(page.getByRole("dialog")).toHaveCount(0);

  await belay.owner.call("POST /tasks", { title: "Fetch it", assignee: "coder" });
  await page.goto("/tasks/T1");
  const card = messages(page).getByRole("region", { name: "Approval" });
  await expect(card).toContainText("127.0.0.2:9");
  await button(card, "Always in this project").click();
  await button(page, "Allow").click();
  await expect(page.getByText("The agent reported its result.")).toBeVisible();
  await expect(page.getByText(/Sandbox · .* peak memory · .* CPU/)).toHaveCount(2);

  await page.goto("/projects/default?tab=rules");
  await button(page, "Remove 127.0.0.2:9").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await expect(page.getByText("No hosts yet.")).toBeVisible();
});
