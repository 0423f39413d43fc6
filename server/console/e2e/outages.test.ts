import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { button, expect, messages, sendMessage, test } from "./support/fixtures";

test("an open page has no missing or duplicate items after a server restart", async ({
  belay,
  visit,
}) => {
  await belay.agent(
    "coder",
    "seq -f 'step %g' 1 5; gate down; seq -f 'step %g' 6 10; gate up; seq -f 'step %g' 11 15",
  );
  await belay.owner.call("POST /channels", { name: "general" });
  await belay.owner.call("POST /tasks", { title: "Count", assignee: "coder" });
  const task = await visit("/tasks/T1?tab=activity");
  const chat = await visit("/channels/general");
  await sendMessage(chat, "said before");
  await expect(chat.getByText("Sending…")).toHaveCount(0);
  await expect(task.getByRole("log").getByText("step 5")).toBeVisible();

  await belay.kill("server");
  belay.openGate("down");
  await expect(chat.getByText("Reconnecting to the server")).toBeVisible();
  await sendMessage(chat, "said during");
  await expect(chat.getByRole("alert")).toContainText("Not sent.");

  await belay.start();
  await expect(chat.getByText("Reconnecting to the server")).toHaveCount(0);
  await expect(chat.getByText(/Not sent|Sending…/)).toHaveCount(0);
  await belay.owner.postMessage("#general", "said after");
  belay.openGate("up");

  const expectedMessages = ["said before", "said during", "said after"];
  await expect(messages(chat).getByText(/^said/)).toHaveText(expectedMessages);
  const stored = await belay.owner.call("GET /conversations/{conversation}/messages", {
    conversation: "#general",
  });
  expect(
    stored.items.filter((message) => message.kind === "text").map((message) => message.body),
  ).toEqual(expectedMessages);
  await expect(task.getByRole("log").getByText(/^step/)).toHaveText(
    Array.from({ length: 15 }, (_, n) => `step ${n + 1}`),
  );
  await expect(task.getByRole("complementary")).toContainText("Completed");
});

test("retrying a message whose response was lost posts it only once", async ({ belay, visit }) => {
  await belay.owner.call("POST /channels", { name: "general" });
  const page = await visit("/channels/general");
  await page.route("**/messages", async (route) => {
    const sent = route.request();
    await fetch(sent.url().replace(belay.origin, belay.url), {
      method: "POST",
      headers: {
        authorization: `Bearer ${belay.owner.token}`,
        "content-type": "application/json",
        "idempotency-key": sent.headers()["idempotency-key"]!,
      },
      body: sent.postData(),
    });
    await route.abort();
  });
  await sendMessage(page, "only once");
  await expect(page.getByRole("alert")).toContainText("Not sent.");

  await page.unrouteAll();
  await page.reload();
  await button(page, "Try again").click();
  await expect(page.getByText(/Not sent|Sending…/)).toHaveCount(0);
  await expect(messages(page).getByText("only once")).toHaveCount(1);
});

test("the page falls back to polling behind a buffering proxy", async ({ belay, visit }) => {
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const forwarded = request(belay.url + url, { method, headers }, (reply) => {
      reply.toArray().then(
        (chunks) => outgoing.writeHead(reply.statusCode!, reply.headers).end(Buffer.concat(chunks)),
        () => outgoing.destroy(),
      );
    });
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded).on("error", () => outgoing.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");

  await belay.owner.call("POST /channels", { name: "general" });
  const page = await visit("/channels/general", {
    origin: `http://belay.test:${(proxy.address() as AddressInfo).port}`,
  });
  for (const text of ["before polling began", "while polling"]) {
    await expect(messages(page)).toBeVisible();
    await belay.owner.postMessage("#general", text);
    await expect(messages(page).getByText(text)).toBeVisible();
  }
  await expect(page.getByText("Reconnecting to the server")).toHaveCount(0);
  proxy.close().closeAllConnections();
});
