import type { Input } from "@/api/types";
import type { Belay } from "./support/belay";
import { button, expect, pickOption, selectMenuAction, test } from "./support/fixtures";

const CODER_SCRIPT = `
case "$(cat)" in
  *"Gut the check"*) echo "true" > check.sh ;;
  *"Say world"*) echo "hello world" > greeting.txt ;;
  *"Conflict markers"*) echo "hello there" > greeting.txt ;;
  *"Leave a marker"*) echo "<<<<<<< ours" > greeting.txt ;;
  *"Only look"*) echo "All is well." ;;
  *) echo "hello there" > greeting.txt ;;
esac`;

type Settings = Omit<Input<"PATCH /projects/{project}">, "project">;

async function setUpProject(belay: Belay, settings: Settings = {}) {
  const repo = await belay.repository("shop", {
    "greeting.txt": "hello\n",
    "check.sh": "grep hello greeting.txt\n",
    ".githooks/pre-commit": "true\n",
  });
  await belay.agent("coder", CODER_SCRIPT);
  await belay.owner.call("PATCH /projects/{project}", {
    project: "default",
    repo,
    check: "sh check.sh",
    ...settings,
  });
}

async function completeTask(belay: Belay, input: Input<"POST /tasks">) {
  const task = await belay.owner.call("POST /tasks", { assignee: "coder", ...input });
  await belay.owner.waitForTaskState(task, "completed");
}

const git = (belay: Belay, ...args: string[]) =>
  belay.run("git", "-C", belay.path("shop.git"), ...args);

test("the Changes tab shows why a revision failed, and what a reviewer should know", async ({
  belay,
  visit,
}) => {
  await setUpProject(belay, { protected_paths: ["/check.sh"] });
  await completeTask(belay, { title: "Leave a marker" });
  const page = await visit("/tasks/T1?tab=changes");
  const summary = page.getByRole("region", { name: "Revision" });
  const diff = page.getByRole("group", { name: "Changes" }).getByRole("code");
  await expect(summary).toContainText("Published");
  await expect(summary).toContainText("Check passed");
  await expect(summary).toContainText("without running the repository's hooks");
  await expect(diff).toHaveText(["hello", "hello there"]);

  await pickOption(page, "Revision: Revision 2", "Revision 1");
  await expect(summary).toContainText("Inspection failed");
  await expect(summary).toContainText("Conflict markers are left in");
  await expect(page.getByRole("heading", { name: "No diff" })).toBeVisible();

  await completeTask(belay, { title: "Gut the check", depends_on: ["T1"] });
  await page.goto("/tasks/T2?tab=changes");
  await expect(summary).toContainText("only a person can merge it: check.sh");
  await expect(diff).toHaveText(["grep hello greeting.txt", "true"]);
  await button(page, "Merge").click();
  await expect(page.getByRole("dialog")).toContainText("It builds on T1");
  await button(page.getByRole("dialog"), "Cancel").click();
  await summary.getByRole("link", { name: "T1, revision 2" }).click();
  await expect(diff).toHaveText(["hello", "hello there"]);

  await completeTask(belay, { title: "Only look" });
  await page.goto("/tasks/T3?tab=changes");
  await expect(page.getByRole("heading", { name: "This result changes no file" })).toBeVisible();
});

test("only the revision on the page can be verified or merged", async ({ belay, visit }) => {
  await setUpProject(belay);
  await completeTask(belay, { title: "Greet" });
  const page = await visit("/tasks/T1?tab=changes");
  const diff = page.getByRole("group", { name: "Changes" });
  await expect(diff.getByRole("code")).toHaveText(["hello", "hello there"]);
  await button(page, "Merge").click();

  const comments = [{ path: "greeting.txt", line: 1, body: "Say world" }];
  await belay.owner.call("POST /tasks/{task}/reject", { task: "T1", reason: "No", comments });
  await belay.owner.waitForTaskState({ key: "T1" }, "completed");
  const dialog = page.getByRole("dialog");
  await button(dialog, "Merge").click();
  await expect(dialog.getByRole("alert")).toContainText("Look at its changes again");
  await button(dialog, "Cancel").click();
  await expect(diff.getByRole("code")).toHaveText(["hello", "hello world"]);

  await pickOption(page, "Revision: Revision 2", "Revision 1");
  await expect(diff.getByRole("code")).toHaveText(["hello", "hello there"]);
  await expect(diff).toContainText("Say world");
  await expect(button(diff, "Comment on line 1")).toBeDisabled();
  await button(page, "Verify").click();
  await expect(page.getByRole("alert")).toContainText("Look at its changes again");

  await button(page, "Show revision 2").click();
  await expect(diff.getByRole("code")).toHaveText(["hello", "hello world"]);
  await button(page, "Verify").click();
  await belay.owner.waitForTaskState({ key: "T1" }, "verified");
});

test("a task is merged with an edited message, and reverted with the suggested one", async ({
  belay,
  visit,
}) => {
  await setUpProject(belay, { merge_strategy: "squash" });
  await completeTask(belay, { title: "Greet" });
  const page = await visit("/tasks/T1");
  const dialog = page.getByRole("dialog");
  const details = page.getByRole("complementary");
  await button(page, "Merge").click();
  await expect(dialog.getByLabel("Commit message")).toHaveValue(/^T1: Greet/);
  await dialog.getByLabel("Commit message").fill("Greet the visitor");
  await button(dialog, "Merge").click();
  await expect(details.getByText("Merged", { exact: true })).toBeVisible();
  expect(await git(belay, "log", "--format=%s", "main")).toBe("Greet the visitor\nBegin\n");

  await selectMenuAction(page, page.getByRole("main"), "Revert");
  await button(dialog, "Revert").click();
  await expect(page).toHaveURL(/\/tasks\/T2$/);
  await expect(details.getByRole("link", { name: "T1", exact: true })).toBeVisible();
  await button(page, "Merge").click();
  const request = page.waitForRequest("**/tasks/T2/merge");
  await button(dialog, "Merge").click();
  expect(Object.keys((await request).postDataJSON())).toEqual(["commit"]);
  await expect(details.getByText("Merged", { exact: true })).toBeVisible();
  expect(await git(belay, "show", "main:greeting.txt")).toBe("hello\n");
});

test("a task's branches can be chosen only in a project that has a repository", async ({
  belay,
  visit,
}) => {
  await setUpProject(belay);
  await belay.owner.call("POST /projects", { name: "notes" });
  const page = await visit("/tasks");
  const dialog = page.getByRole("dialog");
  await page.getByRole("button", { name: "New task" }).first().click();
  await dialog.getByLabel("Title").fill("Backport");
  await pickOption(page, "Project: default", "notes");
  await expect(button(dialog, "Choose branches")).toHaveCount(0);
  await pickOption(page, "Project: notes", "default");
  await button(dialog, "Choose branches").click();
  await dialog.getByLabel("Base branch").fill("release-1");
  await dialog.getByLabel("Branch to continue").fill("pat/backport");
  await button(dialog, "Create task").click();
  await page.getByRole("link", { name: "Created T1" }).click();
  const details = page.getByRole("complementary");
  await expect(details).toContainText("release-1");
  await expect(details).toContainText("pat/backport");

  await selectMenuAction(page, page.getByRole("main"), "Edit");
  await dialog.getByLabel("Base branch").fill("release-2");
  await button(dialog, "Save").click();
  await expect(details).toContainText("release-2");
});
