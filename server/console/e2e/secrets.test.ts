import { button, expect, sidebar, test } from "./support/fixtures";
import { invite } from "./support/users";

test("a secret is stored, given to an agent with an MCP server, and reaches its run", async ({
  belay,
  visit,
}) => {
  await belay.agent(
    "coder",
    '[ "$GH_TOKEN" = "$(echo line one; echo line two)" ]; echo "mode is $MODE"',
  );
  const page = await visit("/settings?tab=secrets");
  const dialog = page.getByRole("dialog");
  const createSecret = async (value: string) => {
    await button(page, "New secret").click();
    await dialog.getByLabel("Name").fill("github");
    await dialog.getByLabel("Value").fill(value);
    await button(dialog, "Save").click();
  };
  await createSecret("line one\nline two");
  await expect(page.getByText("Not used by any agent")).toBeVisible();
  await createSecret("by mistake");
  await expect(dialog.getByRole("alert")).toContainText("already have");

  await page.goto("/agents/coder?tab=environment");
  await button(page, "Edit variables").click();
  await dialog.getByLabel("Name").fill("GH_TOKEN");
  await button(dialog, "Source: Text").click();
  await page.getByRole("option", { name: "Secret github" }).click();
  await button(dialog, "Add a variable").click();
  await dialog.getByLabel("Name").last().fill("BELAY_URL");
  await dialog.getByLabel("Value").fill("strict");
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("BELAY_");
  await dialog.getByLabel("Name").last().fill("MODE");
  await button(dialog, "Save").click();
  await expect(page.getByRole("region", { name: "Variables" })).toContainText(
    /GH_TOKEN.*github.*MODE.*strict/,
  );

  await button(page, "Add an MCP server").click();
  await dialog.getByLabel("Server name").fill("tracker");
  await dialog.getByLabel("Program").fill("tracker-mcp");
  await dialog.getByLabel("Arguments").fill("--team\nweb shop");
  await button(dialog, "Save").click();
  await button(page, "Edit tracker").click();
  const servers = async () =>
    (await belay.owner.call("GET /agents/{agent}", { agent: "coder" })).mcp_servers;
  expect(await servers()).toMatchObject({
    tracker: { command: ["tracker-mcp", "--team", "web shop"] },
  });
  await button(dialog, "Remote URL").click();
  await dialog.getByLabel("URL").fill(`${belay.url}/mcp`);
  await button(dialog, "Save").click();
  await expect.poll(servers).toMatchObject({ tracker: { url: `${belay.url}/mcp`, command: [] } });
  await button(page, "Remove tracker").click();
  await button(dialog, "Remove").click();
  await expect(page.getByText("No additional MCP servers.")).toBeVisible();

  await belay.owner.waitForTaskState(
    await belay.owner.call("POST /tasks", { title: "Use it", assignee: "coder" }),
    "completed",
  );
  await page.getByRole("tab", { name: "Activity" }).click();
  await expect(page.getByRole("log")).toContainText("mode is strict");

  await page.goto("/settings?tab=secrets");
  await expect(page.getByText("Used by coder · last used")).toBeVisible();
  await button(page, "Remove github").click();
  await button(dialog, "Remove").click();
  await expect(dialog.getByRole("alert")).toContainText("coder");
});

test("a worker can be shared, drained, and made to accept work again", async ({ belay, visit }) => {
  const mei = await invite(belay, "mei");
  await belay.agent("coder", "true");
  const page = await visit("/workers/coder-box?tab=management");
  await button(page, "Add someone").click();
  await page.getByRole("option", { name: "mei" }).click();
  await expect(button(page, "Remove mei")).toBeVisible();
  expect((await mei.call("GET /workers/{worker}", { worker: "coder-box" })).actions).toEqual([
    "place_agent",
  ]);

  await button(page, "Drain").click();
  await expect(page.getByText("Drained", { exact: true })).toBeVisible();
  const task = await belay.owner.call("POST /tasks", { title: "Wait for it", assignee: "coder" });
  await sidebar(page).getByRole("link", { name: "Tasks" }).click();
  await expect(page.getByRole("main").getByRole("link", { name: "Wait for it" })).toContainText(
    "coder-box is drained",
  );

  await page.goBack();
  await button(page, "Accept work again").click();
  await belay.owner.waitForTaskState(task, "completed");
});
