import { readFileSync } from "node:fs";
import { button, composer, expect, messages, navigateTo, test } from "./support/fixtures";

const MARKUP = `<img src=x onerror="alert(1)"><script>alert(2)</script>`;

// The `visit` fixture also fails this test if an injected script runs, the content security policy
// is violated, or the page contacts another host.
test("hostile markdown, names and output stay text", async ({ belay, visit }) => {
  const { owner } = belay;
  await belay.agent("coder", `cat <<'END'\n${MARKUP}\nEND`);
  await owner.call("POST /channels", { name: "general", topic: MARKUP });
  await owner.call("POST /projects", { name: "shop", description: MARKUP });
  await owner.call("POST /tokens", { name: "<b>token</b>" });
  await owner.waitForTaskState(
    await owner.call("POST /tasks", {
      title: MARKUP,
      description: MARKUP,
      labels: ["<b>x</b>"],
      assignee: "coder",
    }),
    "completed",
  );
  const bodies = [
    "> ".repeat(50_000),
    MARKUP,
    "[script](javascript:alert(3)) [data](data:text/html,x) [inside](/api/v1/me) [fine](https://example.org/a)",
    "![pixel](http://tracker.test/pixel.png)",
    `\`\`\`html\n${MARKUP}\n\`\`\``,
  ];
  for (const body of bodies) await owner.postMessage("#general", body);

  const page = await visit("/channels/general");
  const log = messages(page);
  await expect(log.getByRole("link")).toHaveText(["fine", "pixel"]);
  await expect(log.getByRole("link", { name: "fine" })).toHaveAttribute(
    "rel",
    "noopener noreferrer",
  );
  await expect(log.getByRole("article").filter({ hasText: MARKUP })).toHaveCount(2);
  await expect(button(log, "Copy").last()).toBeAttached();

  const pages = {
    "/channels/general": MARKUP,
    "/tasks": "<b>x</b>",
    "/tasks/T1": MARKUP,
    "/tasks/T1?tab=activity": MARKUP,
    "/inbox": "<img src=x",
    "/projects": MARKUP,
    "/settings?tab=tokens": "<b>token</b>",
  };
  for (const [path, text] of Object.entries(pages)) {
    await navigateTo(page, path);
    await expect(page.getByRole("main")).toContainText(text);
    await expect(page.locator("main :is(script, b, img:not([src^='/']))")).toHaveCount(0);
  }
});

test("hostile attachment names and contents are treated as text", async ({ belay, visit }) => {
  await belay.owner.call("POST /tasks", { title: "Read the reports" });
  const page = await visit("/tasks/T1");
  const name = `<img src=x onerror=alert(1)>"'.html`;
  await page
    .locator("input[type=file]")
    .setInputFiles({ name, mimeType: "text/html", buffer: Buffer.from(MARKUP) });
  await composer(page).evaluate((field) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(
      new File(['<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>'], "pasted.svg", {
        type: "image/svg+xml",
      }),
    );
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  });
  await expect(page.getByRole("list", { name: "Attachments" }).getByRole("listitem")).toHaveCount(
    2,
  );
  await button(page, "Send").click();

  await expect(
    page.getByRole("complementary").getByRole("link", { name: "pasted.svg" }),
  ).toBeVisible();
  await expect(messages(page).getByRole("article")).toHaveCount(1);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    messages(page).getByRole("link", { name }).click(),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toBe(MARKUP);
  await expect(messages(page).locator("img")).toHaveCount(0);

  await button(page, "Delete pasted.svg").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await expect(messages(page).getByRole("link")).toHaveText([/\.html/]);
});

test("the page has a strict content security policy, and its assets are compressed and immutable", async ({
  belay,
}) => {
  const page = await fetch(`${belay.url}/tasks/T1`);
  expect(page.headers.get("cache-control")).toBe("no-cache");
  expect(page.headers.get("content-security-policy")).toMatch(
    /^default-src 'none'; script-src 'self';/,
  );
  expect(page.headers.get("content-security-policy")).not.toContain("unsafe");

  const script = belay.url + /\/assets\/[^"]+\.js/.exec(await page.text())![0];
  const [compressed, plain] = await Promise.all([
    fetch(script),
    fetch(script, { headers: { "accept-encoding": "identity" } }),
  ]);
  expect([compressed, plain].map((response) => response.headers.get("content-encoding"))).toEqual([
    "gzip",
    null,
  ]);
  expect(compressed.headers.get("cache-control")).toContain("immutable");
  expect(await compressed.text()).toBe(await plain.text());

  expect((await fetch(`${belay.url}/assets/gone.js`)).status).toBe(404);
  expect(await (await fetch(`${belay.url}/api/v1/nothing`)).json()).toMatchObject({
    code: "not_found",
  });
});
