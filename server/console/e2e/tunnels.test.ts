import type { Page } from "@playwright/test";
import { symlinkSync } from "node:fs";
import { button, expect, sidebar, test } from "./support/fixtures";
import { startNginx, startRemoteWorker } from "./support/network";
import { invite, PASSWORD } from "./support/users";

const terminal = (page: Page) => page.getByRole("region", { name: "Terminal" });

const typeLine = (page: Page, line: string) => page.keyboard.type(`${line}\n`);

test("a terminal reaches a remote sandbox through nginx, resizes, and survives a reload", async ({
  belay,
  visit,
}) => {
  test.skip(process.platform !== "linux" || process.getuid?.() !== 0, "needs root on Linux");
  symlinkSync("/usr/bin/bwrap", belay.path("bin/bwrap"));
  const origin = await startNginx(belay);
  const settings = `[sandbox]\nread = ["${belay.path("box.job")}"]`;
  const folder = belay.configureWorker("box", { job: "echo made > result.txt" }, settings);
  await startRemoteWorker(belay, "box", folder);
  await invite(belay, "alice");
  await belay.owner.call("POST /agents", {
    name: "coder",
    worker: "box",
    runtime: "job",
    permission: "auto",
    shared: true,
  });
  const task = await belay.owner.call("POST /tasks", { title: "Make it", assignee: "coder" });
  await belay.owner.waitForTaskState(task, "completed");

  const page = await visit("/", { as: null, origin, ignoreHTTPSErrors: true });
  await page.getByLabel("User name").fill("alice");
  await page.getByLabel("Password").fill(PASSWORD);
  await button(page, "Sign in").click();
  await expect(sidebar(page)).toBeVisible();
  await page.goto("/tasks/T1");
  await expect(page.getByRole("complementary", { name: "Details" })).toContainText(
    `${folder}/work/T1-`,
  );
  await page.getByRole("tab", { name: "Terminal" }).click();
  await expect(button(page, "End the shell")).toBeVisible();
  await typeLine(page, "kept=42; cat result.txt ../../worker.credential");
  await expect(terminal(page)).toContainText(/made.*No\ssuch\sfile/);

  // Colors need styles that the content security policy would block.
  await typeLine(page, String.raw`printf '\e[31mr\145d \e[38;2;0;90;0mgr\145en\e[m\n'`);
  await expect(terminal(page).getByText("green")).toHaveCSS("color", "rgb(0, 90, 0)");

  await typeLine(page, "wide=$COLUMNS; echo wide $((1+1))");
  await expect(terminal(page)).toContainText("wide 2");
  await page.setViewportSize({ width: 900, height: 700 });
  await typeLine(page, "until (( COLUMNS < wide )); do sleep 0.1; done; echo narrow $((1+1))");
  await expect(terminal(page)).toContainText("narrow 2");

  await page.reload();
  await expect(terminal(page)).toContainText("narrow 2");
  await typeLine(page, "seq 300000; echo kept $kept");
  await expect(terminal(page)).toContainText("kept 42");
  await typeLine(page, "exit 3");
  await expect(terminal(page)).toContainText("The shell exited with code 3.");

  await button(page, "Open a shell").click();
  await expect(terminal(page)).not.toContainText("kept 42");
  await button(page, "End the shell").click();
  await expect(terminal(page)).toContainText("The shell has ended.");
  await button(page, "Open a shell").click();
  await expect(button(page, "End the shell")).toBeVisible();
  await belay.owner.call("PATCH /agents/{agent}", { agent: "coder", shared: false });
  await expect(page.getByRole("tab", { name: "Terminal" })).toHaveCount(0);
});
