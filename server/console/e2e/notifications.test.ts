import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { button, expect, test } from "./support/fixtures";
import { invite } from "./support/users";

test("a blocked task notifies a newly added webhook and the browser", async ({
  unstarted: unstarted,
  visit,
}) => {
  const received: { headers: IncomingHttpHeaders; body: string }[] = [];
  let status = 410;
  const receiver = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    response.writeHead(status).end();
  });
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  mkdirSync(unstarted.path("server"), { mode: 0o700 });
  writeFileSync(unstarted.path("server/server.toml"), "allow_internal_destinations = true\n");
  await unstarted.start();

  // Notifications need a secure context, and without TLS only loopback counts as one.
  const page = await visit("/settings?tab=notifications", {
    origin: unstarted.url,
    permissions: ["notifications"],
  });
  await button(page, "New destination").click();
  await page.getByLabel("Name").fill("pager");
  await page.getByLabel("Service").selectOption("Webhook");
  await page.getByLabel("URL").fill("pager.example.com");
  await button(page, "Add destination").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("URL");
  await page
    .getByLabel("URL")
    .fill(`http://127.0.0.1:${(receiver.address() as AddressInfo).port}/hook`);
  await button(page, "Add destination").click();
  const secret = await page.getByRole("dialog").getByRole("code").innerText();
  await button(page, "Done").click();

  const log = page.getByRole("region", { name: "Delivery log" }).getByRole("listitem");
  await button(page, "Send a test").click();
  await expect(log.first()).toContainText(/Test notification.*410.*Failed/);
  status = 200;
  await button(page, "Send a test").click();
  await expect(log.first()).toContainText(/Test notification.*Delivered/);
  const { headers, body } = received.at(-1)!;
  const signature = createHmac("sha256", Buffer.from(secret.replace("whsec_", ""), "base64"))
    .update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`)
    .digest("base64");
  expect(headers["webhook-signature"]).toBe(`v1,${signature}`);

  await page.getByLabel("Merge bursts within", { exact: true }).fill("0");
  await page.getByLabel("Remind after", { exact: true }).fill("1.5");
  await button(page, "Save").click();
  await expect
    .poll(() => unstarted.owner.call("GET /notification-settings", {}))
    .toEqual({ merge_seconds: 0, remind_seconds: 5400 });

  const shown = await page.evaluateHandle(() => {
    const notifications: Notification[] = [];
    window.Notification = new Proxy(Notification, {
      construct: (target, args) => {
        const notification: Notification = Reflect.construct(target, args);
        notifications.push(notification);
        return notification;
      },
    });
    return notifications;
  });
  await page.getByLabel("Notify me of new Inbox items").check();
  await unstarted.owner.call("POST /tasks", { title: "Migrate" });
  await unstarted.owner.call("POST /tasks/{task}/block", { task: "T1", reason: "No database" });
  await expect(log.first()).toContainText(/No database.*Delivered/);
  await expect
    .poll(() =>
      shown.evaluate((notifications) => notifications.map((notification) => notification.body)),
    )
    .toEqual([expect.stringMatching("No database")]);
  await shown.evaluate(([first]) => first?.dispatchEvent(new Event("click")));
  await expect(page.getByRole("heading", { name: "Migrate" })).toBeVisible();
  receiver.close();
});

test("a new destination defaults to everyone's items, even if a user's name is a number", async ({
  belay,
  visit,
}) => {
  await invite(belay, "1001");
  const page = await visit("/settings?tab=notifications");
  await button(page, "New destination").click();
  await expect(page.getByLabel("Items to send")).toContainText("1001's Inbox");
  await expect(page.getByLabel("Items to send")).toHaveValue("");
});
