import { button, expect, navigateTo, test } from "./support/fixtures";

const completeTask = { belay: "complete_task", input: { summary: "Done" } };

test("the report follows the work, and a destination can get it daily", async ({
  belay,
  visit,
}) => {
  await belay.agent("coder", [{ promptIncludes: "", steps: [{ tokens: 100_000 }, completeTask] }]);
  const page = await visit("/report");
  await expect(page.getByText("Nothing has finished in this period")).toBeVisible();

  await belay.owner.call("POST /tasks", { title: "Mend the <b>kettle</b>", assignee: "coder" });
  await expect(page.getByRole("region", { name: "Completed" })).toContainText(
    /Mend the <b>kettle<\/b>.*\$2\.00/,
  );
  await expect(page.getByRole("row", { name: "coder" })).toContainText("1 of 1");
  await page.getByRole("region", { name: "Needs you" }).getByRole("link").click();
  await expect(page).toHaveURL(/\/inbox\?item=/);

  // The server may not reach this address, so nothing is ever sent.
  await belay.owner.call("POST /destinations", {
    name: "team",
    kind: "slack",
    url: `http://localhost:${belay.port}/hook`,
    kinds: ["paused"],
  });
  await navigateTo(page, "/settings?tab=notifications");
  await button(page, "Daily report").click();
  await page.getByLabel("Time zone").selectOption("Asia/Tokyo");
  await button(page.getByRole("dialog"), "Save").click();
  await expect(page.getByText("Daily report at 08:00 (Asia/Tokyo)")).toBeVisible();
});
