import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { invite } from "./support/people";
import { button, expect, test } from "./support/test";

test("a blocked task reaches a webhook that was added and tested here, and the browser", async ({ fresh, visit }) => {
  const received: { headers: IncomingHttpHeaders; body: string }[] = [];
  let status = 410;
  const receiver = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    response.writeHead(status).end();
  });
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  mkdirSync(fresh.path("server"), { mode: 0o700 });
  writeFileSync(fresh.path("server/server.toml"), "allow_internal_destinations = true\n");
  await fresh.start();

  // Only loopback is a secure context without TLS.
  const page = await visit("/settings?tab=notifications", { origin: fresh.url, permissions: ["notifications"] });
  await button(page, "New destination").click();
  await page.getByLabel("Name").fill("pager");
  await page.getByLabel("Service").selectOption("Webhook");
  await page.getByLabel("URL").fill("pager.example.com");
  await button(page, "Add destination").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("URL");
  await page.getByLabel("URL").fill(`http://127.0.0.1:${(receiver.address() as AddressInfo).port}/hook`);
  await button(page, "Add destination").click();
  const secret = await page.getByRole("dialog").getByRole("code").innerText();
  await button(page, "Done").click();

  const log = page.getByRole("region", { name: "Delivery log" }).getByRole("listitem");
  await button(page, "Send a test").click();
  await expect(log.first()).toContainText(/A test.*410.*Failed/);
  status = 200;
  await button(page, "Send a test").click();
  await expect(log.first()).toContainText(/A test.*Delivered/);
  const { headers, body } = received.at(-1)!;
  const signature = createHmac("sha256", Buffer.from(secret.replace("whsec_", ""), "base64"))
    .update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`)
    .digest("base64");
  expect(headers["webhook-signature"]).toBe(`v1,${signature}`);

  await page.getByLabel("Merge bursts within", { exact: true }).fill("0");
  await page.getByLabel("Remind after", { exact: true }).fill("1.5");
  await button(page, "Save").click();
  await expect
    .poll(() => fresh.owner.call("GET /notification-settings", {}))
    .toEqual({ merge_seconds: 0, remind_seconds: 5400 });

  const shown = await page.evaluateHandle(() => {
    const all: Notification[] = [];
    window.Notification = new Proxy(Notification, {
      construct: (real, words) => all[all.push(Reflect.construct(real, words)) - 1]!,
    });
    return all;
  });
  await page.getByLabel("Notify me of new Inbox items").check();
  await fresh.owner.call("POST /tasks", { title: "Migrate" });
  await fresh.owner.call("POST /tasks/{task}/block", { task: "T1", reason: "No database" });
  await expect(log.first()).toContainText(/No database.*Delivered/);
  await expect
    .poll(() => shown.evaluate((all) => all.map((it) => it.body)))
    .toEqual([expect.stringMatching("No database")]);
  await shown.evaluate(([first]) => first?.dispatchEvent(new Event("click")));
  await expect(page.getByRole("heading", { name: "Migrate" })).toBeVisible();
  receiver.close();
});

test("a new destination is for everyone, also where someone's name is a number", async ({ belay, visit }) => {
  await invite(belay, "1001");
  const page = await visit("/settings?tab=notifications");
  await button(page, "New destination").click();
  await expect(page.getByLabel("Sends")).toContainText("The Inbox of 1001");
  await expect(page.getByLabel("Sends")).toHaveValue("");
});
