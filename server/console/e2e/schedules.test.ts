import { button, expect, navigateTo, selectMenuAction, test } from "./support/fixtures";

test("a schedule previews its times before it is saved, and a trigger creates a task", async ({
  belay,
  visit,
}) => {
  const page = await visit("/schedules", { timezoneId: "Asia/Tokyo" });
  await button(page, "New schedule").first().click();
  await page.getByLabel("Name").fill("audit");
  await page.getByLabel("Repeats").selectOption("Cron expression");
  await page.getByLabel("Expression", { exact: true }).fill("0 25 * * *");
  const times = page.getByRole("status", { name: "Upcoming times" });
  await expect(times).toContainText("`cron` is invalid");
  await page.getByLabel("Repeats").selectOption("Every week");
  await page.getByLabel("Day", { exact: true }).selectOption("Friday");
  await page.getByLabel("Time zone").selectOption("Europe/Berlin");
  await expect(times.getByRole("listitem")).toHaveText(
    Array(5).fill(/^Fri .* 09:00:00 CES?T.* [45]:00 PM your time/),
  );
  await page.getByLabel("Title").fill("Audit the dependencies");
  await button(page, "Create schedule").click();
  await expect(
    page.getByRole("heading", { name: "Every Friday at 09:00 (Europe/Berlin)" }),
  ).toBeVisible();
  const history = page.getByRole("region", { name: "History" }).getByRole("listitem");
  await button(page, "Run now").click();
  await expect(history).toHaveText([/T1.*Ran/]);

  await selectMenuAction(page, page, "Edit");
  await button(page, "Create a plan").click();
  await page.getByLabel("Plan", { exact: true }).fill("tasks:\n  - title: One\n title: Two");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("line 3");
  await page.getByLabel("Plan", { exact: true }).fill("tasks:\n  - title: One\n  - title: Two");
  await button(page, "Save").click();
  await button(page, "Run now").click();
  await expect(history.first()).toContainText("T2T3");
  await selectMenuAction(page, page, "Pause");
  await expect
    .poll(() => belay.owner.call("GET /schedules/{schedule}", { schedule: "audit" }))
    .toMatchObject({ cron: "0 9 * * 5", timezone: "Europe/Berlin", paused: true });

  await navigateTo(page, "/schedules?tab=triggers");
  await button(page, "New trigger").first().click();
  await page.getByLabel("Name").fill("alerts");
  await page.getByLabel("Sender").selectOption("Any service with the secret");
  await page.getByLabel("Title").fill("Look into {{alert.name}}");
  await button(page, "Create trigger").click();
  const secret = await page.getByRole("dialog").getByRole("code").innerText();
  await button(page, "Done").click();
  const { pathname } = new URL(
    await page.getByRole("region", { name: "Webhook URL" }).getByRole("code").innerText(),
  );
  const body = JSON.stringify({ alert: { name: "slow checkout" } });
  await fetch(belay.url + pathname, {
    method: "POST",
    headers: { authorization: `Bearer ${secret}` },
    body,
  });
  await history.getByRole("link", { name: "T4" }).click();
  await expect(page.getByRole("heading", { name: /Look into .*slow checkout/ })).toBeVisible();
  await page.getByRole("link", { name: "From an untrusted trigger" }).click();
  await button(page, "Trust").click();
  await button(page.getByRole("dialog"), "Trust").click();
  await expect(page.getByRole("heading", { name: "Trusted", exact: true })).toBeVisible();
});
