import type { Page } from "@playwright/test";
import type { Belay } from "./support/belay";
import { button, expect, messages, selectMenuAction, sidebar, test } from "./support/fixtures";

/** Enrolls a worker by running the command shown in the open dialog, as a user would. */
async function enrollWorker(page: Page, belay: Belay, name: string) {
  const dialog = page.getByRole("dialog", { name: "Add worker" });
  const line = await dialog.getByRole("code").first().innerText();
  const [join, run] = line.split(" && ").map((command) => command.split(" ").slice(1));
  const folder = belay.configureWorker(name, {
    greeter: 'echo "Hello, world"; belay api complete_task summary="Said hello" >/dev/null',
  });
  await belay.run("belay", ...join!, "--data-dir", folder, "--name", name);
  await expect(dialog).toContainText(`${name} is enrolled`);
  belay.launch(name, ...run!, "--data-dir", folder);
  await expect(dialog).toContainText(`${name} is connected`);
  await button(dialog, "Done").click();
}

test("onboarding leads from an empty server to a completed task", async ({ belay, visit }) => {
  const page = await visit("/");
  const main = page.getByRole("main");
  const checkmarks = main.getByRole("img", { name: "Done" });
  await button(main, "Add worker").click();
  await enrollWorker(page, belay, "laptop");
  await expect(checkmarks).toHaveCount(1);

  await button(main, "New agent").click();
  await page.getByLabel("Name").fill("coder");
  await button(page, "Create agent").click();
  await expect(checkmarks).toHaveCount(2);

  await button(main, "New task").click();
  await page.getByLabel("Title").fill("Say hello");
  await button(page, "Create task").click();
  await expect(main).toContainText("T1 · Completed");
  await main.getByRole("link", { name: "Say hello" }).click();
  await expect(page.getByRole("region", { name: "Result from coder" })).toContainText("Said hello");
  await page.getByRole("tab", { name: "Activity" }).click();
  await expect(page.getByRole("log")).toContainText("Hello, world");
});

test("a worker can be enrolled, shows as offline when it stops, and can be revoked", async ({
  belay,
  visit,
}) => {
  const page = await visit("/workers");
  await button(page, "Add worker").first().click();
  await enrollWorker(page, belay, "laptop");
  await page.getByRole("link", { name: "laptop" }).click();
  await expect(page.getByRole("region", { name: "Runtimes" })).toContainText("greeter");

  await belay.kill("laptop");
  await expect(page.getByRole("region", { name: "Machine" })).toContainText("Offline");
  await page.getByRole("tab", { name: "Activity" }).click();
  await expect(page.getByRole("tabpanel")).toContainText(/worker offline.*worker online/);
  await page.getByRole("tab", { name: "Management" }).click();
  await button(page, "Rotate").click();
  await expect(page.getByRole("region", { name: "Worker token" })).toContainText(
    "when it next connects",
  );
  await button(page, "Revoke").click();
  await button(page.getByRole("dialog", { name: "Revoke laptop?" }), "Revoke").click();
  await expect(page).toHaveURL("/workers");
  await expect(page.getByText("Offline")).toHaveCount(0);
});

test("agents can be stopped in bulk, and an archived agent is labeled everywhere", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", 'echo "Here I am"');
  await belay.owner.call("POST /agents", {
    name: "tester",
    worker: "coder-box",
    runtime: "scripted",
  });
  await belay.owner.postMessage("@coder", "Hello?");
  const page = await visit("/dm/coder");
  await expect(messages(page).getByRole("article", { name: "coder" })).toHaveText([
    /Agent.*Here I am/,
  ]);

  await sidebar(page).getByRole("link", { name: "Fleet" }).click();
  await page.getByLabel("Select all").check();
  await button(page, "Stop").click();
  await button(page.getByRole("dialog", { name: "Stop 2 agents?" }), "Stop").click();
  await expect(page.getByRole("cell", { name: "Stopped" })).toHaveCount(2);

  await page.getByRole("link", { name: "coder", exact: true }).last().click();
  await selectMenuAction(page, page, "Archive");
  await button(page.getByRole("dialog"), "Archive").click();
  await sidebar(page).getByRole("link", { name: "coder (archived)" }).click();
  await expect(messages(page).getByRole("article", { name: "coder" })).toContainText("(archived)");
});

test("editing an agent keeps a permission and a runtime that its worker does not offer", async ({
  belay,
  visit,
}) => {
  const limitedSettings = 'max_permission = "edits"';
  await belay.worker("box", { first: "true", second: "true" }, limitedSettings);
  await belay.owner.call("POST /agents", {
    name: "coder",
    worker: "box",
    runtime: "second",
    permission: "all",
  });
  belay.configureWorker("box", { first: "true" }, limitedSettings);
  await expect
    .poll(async () => (await belay.owner.call("GET /workers/{worker}", { worker: "box" })).runtimes)
    .toHaveLength(1);

  const page = await visit("/agents/coder");
  await selectMenuAction(page, page, "Edit");
  await page.getByRole("dialog").getByLabel("Instructions").fill("Be brief.");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  expect(await belay.owner.call("GET /agents/{agent}", { agent: "coder" })).toMatchObject({
    instructions: "Be brief.",
    permission: "all",
    runtime: "second",
  });
});
