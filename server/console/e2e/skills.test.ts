import { mkdirSync, writeFileSync } from "node:fs";
import { button, expect, navigateTo, pickOption, test } from "./support/fixtures";

test("an uploaded skill folder reaches an agent through a role", async ({ belay, visit }) => {
  await belay.worker("box", { scripted: "true" });
  mkdirSync(belay.path("smoke/scripts"), { recursive: true });
  writeFileSync(belay.path("smoke/SKILL.md"), "---\ndescription: Runs the smoke tests.\n---\n");
  writeFileSync(belay.path("smoke/scripts/run.sh"), "#!/bin/sh\n");
  writeFileSync(belay.path("smoke/icon.bin"), Buffer.from([0, 255, 1]));
  writeFileSync(belay.path("smoke/.DS_Store"), "");

  const page = await visit("/fleet?tab=skills");
  await button(page, "New skill").click();
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Upload a folder").click();
  await (await chooser).setFiles(belay.path("smoke"));
  await expect(page.getByLabel("Name")).toHaveValue("smoke");
  await button(page, "Save").click();
  await page.getByRole("button", { name: "smoke Runs the smoke tests." }).click();
  await page.getByLabel("Content").fill("---\ndescription: Runs the quick tests.\n---\n");
  await button(page, "Save").click();
  await expect(page.getByRole("region", { name: "Skills" })).toContainText("Runs the quick tests.");
  expect((await belay.owner.call("GET /skills/{skill}", { skill: "smoke" })).files).toMatchObject([
    { path: "SKILL.md" },
    { path: "icon.bin", content: "AP8B", base64: true },
    { path: "scripts/run.sh", executable: true },
  ]);

  await page.getByRole("tab", { name: "Roles" }).click();
  await button(page, "New role").click();
  await page.getByLabel("Name").fill("tester");
  await page.getByLabel("Instructions").fill("Break things.");
  await page.getByLabel("Allowed without approval").selectOption("Read only");
  await button(page, "Create role").click();
  await pickOption(page, "Add a skill", "smoke");
  await button(page, "Add an MCP server").click();
  await page.getByLabel("Server name").fill("tracker");
  await page.getByLabel("Program", { exact: true }).fill("cat");
  await button(page, "Save").click();
  await expect(page.getByRole("region", { name: "MCP servers" })).toContainText("tracker");

  await button(page, "New agent").click();
  await page.getByLabel("Name").fill("tess");
  await expect(page.getByRole("dialog").getByLabel("Instructions")).toHaveValue("Break things.");
  await button(page, "Create agent").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await navigateTo(page, "/agents/tess");
  await expect(page.getByRole("tabpanel")).toContainText(
    /Roletester.*Read only.*Break things\..*smoke/,
  );
});

test("a skill lists its agents live, and can be removed while they use it", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", "true");
  const files = [{ path: "SKILL.md", content: "---\ndescription: Runs the smoke tests.\n---\n" }];
  await belay.owner.call("PUT /skills/{skill}", { skill: "smoke", files });
  const page = await visit("/agents/coder");
  await pickOption(page, "Add a skill", "smoke");
  await expect(button(page, "Remove smoke")).toBeVisible();

  await navigateTo(page, "/fleet?tab=skills");
  await expect(page.getByRole("region", { name: "Skills" })).toContainText("coder");
  await button(page, "Remove smoke").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await expect(page.getByText("No skills yet.")).toBeVisible();
});
