import { readFileSync } from "node:fs";
import { button, expect, test } from "./support/fixtures";

const CODER_SCRIPT = `
case "$(cat)" in
  *"Keep this line"*) { echo hi; echo "hello world"; } ;;
  *"Say world"*) echo "hello world" ;;
  *) echo "hello there" ;;
esac > greeting.txt`;

test("a task's diff can be viewed, commented on and merged once the project has a repository", async ({
  belay,
  visit,
}) => {
  const repo = await belay.repository("shop", { "greeting.txt": "hi\n" });
  await belay.agent("coder", CODER_SCRIPT);
  const page = await visit("/projects/default?tab=repository");
  await page.getByLabel("Git URL or path").fill(repo);
  await page.getByLabel("Check command").fill("grep hello greeting.txt");
  await button(page, "Save").click();
  await expect(page.getByRole("region", { name: "Access" })).toContainText("Reachable");

  await belay.owner.call("POST /tasks", { title: "Greet properly", assignee: "coder" });
  await page.getByRole("link", { name: "Inbox" }).click();
  await page.getByRole("main").getByRole("link", { name: "Greet properly" }).click();
  await page.getByRole("tab", { name: "Changes" }).click();
  const diff = page.getByRole("group", { name: "Changes" });
  await expect(diff.getByRole("code")).toHaveText(["hi", "hello there"]);

  const countRows = () =>
    diff
      .getByRole("code")
      .evaluateAll((lines) => new Set(lines.map((line) => line.getBoundingClientRect().y)).size);
  expect(await countRows()).toBe(2);
  await button(page, "Split").click();
  await expect.poll(countRows).toBe(1);

  await page.goto("/tasks/T1?tab=changes");
  await button(diff, "Comment on line 1").click();
  await page.keyboard.type("Say world");
  await page.reload();
  await button(page, "Send 1 comment").click();
  await expect(diff.getByRole("code")).toHaveText(["hi", "hello world"]);

  await button(diff, "Comment on removed line 1").click();
  await page.keyboard.type("Keep this line");
  await button(page, "Send back").click();
  await page.getByLabel("What must change?").fill("See the comment");
  await button(page.getByRole("dialog"), "Send back").click();
  await expect(diff.getByRole("code")).toHaveText(["hi", "hello world"]);
  await expect(page.getByText("+1−0").first()).toBeVisible();
  await page.getByRole("tab", { name: "Thread" }).click();

  await button(page, "Merge").click();
  await button(page.getByRole("dialog"), "Merge").click();
  await expect(page.getByRole("complementary").getByText("Merged", { exact: true })).toBeVisible();
  expect(await belay.run("git", "-C", belay.path("shop.git"), "show", "main:greeting.txt")).toBe(
    "hi\nhello world\n",
  );
});

test("a project's merge settings are saved, and its checkout's warnings are shown", async ({
  belay,
  visit,
}) => {
  await belay.repository("shop", { ".gitattributes": "*.key filter=vault\n", "web/a.txt": "" });
  await belay.agent("coder", "true");
  const page = await visit("/projects/default?tab=repository");
  await page.getByLabel("Git URL or path").fill(belay.path("shop"));
  await expect(page.getByLabel("Merge strategy")).toHaveValue("squash");
  await expect(page.getByRole("spinbutton", { name: "Warm folders" })).toHaveValue("1");
  await page.getByLabel("Subfolder").fill("web");
  await page.getByLabel("Check command").fill("sh lint.sh\nnpm test");
  await page.getByLabel("Teardown command").fill("make stop");
  await page.getByLabel("Branch prefix").fill("agents/");
  await page.getByLabel("Largest leftover file").fill("5");
  await page.getByLabel("Delete a task's branch").check();
  await button(page, "Save").click();
  await expect(page.getByRole("region", { name: "Access" })).toContainText(
    "The filter vault is not configured",
  );
  await expect(page.getByRole("region", { name: "Warm folders" })).toContainText("1 of 1 ready");

  await button(page, "/web/package.json").click();
  await expect(page.getByLabel("Protected paths")).toHaveValue("/web/package.json");
  await button(page, "Add all").click();
  await button(page, "Save").click();
  await expect
    .poll(() => belay.owner.call("GET /projects/{project}", { project: "default" }))
    .toMatchObject({
      merge_strategy: "squash",
      directory: "web",
      check: "sh lint.sh\nnpm test",
      teardown: "make stop",
      branch_prefix: "agents/",
      max_file_mib: 5,
      delete_merged_branches: true,
      protected_paths: expect.arrayContaining(["/web/package.json", "/web/lint.sh"]),
    });
});

test("the files of a task that has no repository can be listed and downloaded", async ({
  belay,
  visit,
}) => {
  await belay.agent("writer", "mkdir out; echo 'Sales are up.' > out/report.md");
  const task = await belay.owner.call("POST /tasks", { title: "Report", assignee: "writer" });
  await belay.owner.waitForTaskState(task, "completed");
  const page = await visit("/tasks/T1");
  await page.getByRole("tab", { name: "Folder" }).click();
  await button(page, "Copy from the worker").click();
  await expect(page.getByRole("region", { name: "Folder" })).toContainText("out/report.md");

  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download all" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toContain("Sales are up.");
});

test("a project that merges by pull request names its forge", async ({ belay, visit }) => {
  const page = await visit("/projects/default?tab=repository");
  await page.getByLabel("Git URL or path").fill("git@127.0.0.1:acme/shop.git");
  await page.getByLabel("Merge by pull request").check();
  await page.getByLabel("Forge", { exact: true }).selectOption("Forgejo");
  await page.getByLabel("Web address").fill("http://127.0.0.1:3000");
  await button(page, "Save").click();
  await expect
    .poll(() => belay.owner.call("GET /projects/{project}", { project: "default" }))
    .toMatchObject({ pull_requests: true, forge: "forgejo", forge_url: "http://127.0.0.1:3000" });
});
