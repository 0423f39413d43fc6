import { button, composer, expect, messages, sendMessage, sidebar, test } from "./support/fixtures";
import { invite } from "./support/users";

test("two users see each other's messages and unread badges live", async ({ belay, visit }) => {
  const mei = await invite(belay, "mei");
  await belay.owner.call("POST /channels", { name: "general", members: ["mei"] });
  const first = await visit("/channels/general");
  const second = await visit("/tasks", { as: mei });
  const channel = sidebar(second).getByRole("link", { name: "general" });

  await sendMessage(first, "Good morning");
  await expect(channel.getByRole("img", { name: "1 unread" })).toBeVisible();
  await sendMessage(first, "@mei can you look?");
  await expect(channel.getByRole("img", { name: "1 mention" })).toBeVisible();
  await expect(second).toHaveTitle("(1) Tasks · Belay");

  await channel.click();
  await expect(messages(second)).toContainText(/New messages.*Good morning.*can you look/);
  await expect(channel.getByRole("img")).toHaveCount(0);
  await expect(second).toHaveTitle("general · Belay");
  await sendMessage(second, "On it");
  await expect(messages(first).getByRole("article", { name: "mei" })).toContainText("On it");

  await button(second, "Stop following").click();
  await expect(button(second, "Follow")).toBeVisible();
  await sidebar(second).getByRole("link", { name: "Tasks" }).click();
  await sendMessage(first, "Nobody follows this");
  await belay.owner.postMessage("@mei", "But this is for you");
  await expect(
    sidebar(second)
      .getByRole("group", { name: "Direct messages" })
      .getByRole("img", { name: "1 unread" }),
  ).toBeVisible();
  await expect(channel.getByRole("img")).toHaveCount(0);
});

test("mentioning an agent from the suggestions wakes it", async ({ belay, visit }) => {
  await belay.agent("coder", 'echo "Reading the logs"; gate reply; echo "The cause is T1"');
  await belay.owner.call("POST /tasks", { title: "Fix the clock" });
  await belay.owner.call("POST /channels", { name: "general" });
  const page = await visit("/channels/general");

  await composer(page).pressSequentially("@co");
  await expect(page.getByRole("option", { name: "coder", selected: true })).toBeVisible();
  await composer(page).press("Enter");
  await composer(page).pressSequentially("is it #clock");
  await page.getByRole("option", { name: "Fix the clock" }).click();
  await expect(composer(page)).toHaveValue("@coder is it T1 ");
  await expect(page.getByText("Wakes coder")).toBeVisible();

  await page.reload();
  await expect(composer(page)).toHaveValue("@coder is it T1 ");
  await composer(page).press("Enter");
  const coder = messages(page).getByRole("article", { name: "coder" });
  await expect(coder).toContainText("Reading the logs");
  await expect(messages(page)).toContainText("Delivered to coder");

  belay.openGate("reply");
  await expect(coder.filter({ hasText: "Working" })).toHaveCount(0);
  await coder.getByRole("link", { name: "T1" }).click();
  await expect(page.getByRole("heading", { name: "Fix the clock" })).toBeVisible();
});

test("Enter during IME composition does not submit any field", async ({ belay, visit }) => {
  await belay.owner.call("POST /channels", { name: "general" });
  const page = await visit("/channels/general");
  const browser = await page.context().newCDPSession(page);
  const pressEnter = (windowsVirtualKeyCode: number) =>
    browser.send("Input.dispatchKeyEvent", {
      type: "keyDown",
      key: "Enter",
      text: "\r",
      windowsVirtualKeyCode,
    });
  const compose = async (text: string) => {
    await browser.send("Input.imeSetComposition", {
      text: "pinyin",
      selectionStart: 6,
      selectionEnd: 6,
    });
    await pressEnter(13);
    await browser.send("Input.insertText", { text });
    // Safari ends the composition before it sends the key event.
    await pressEnter(229);
  };

  await composer(page).focus();
  await compose("你好");
  await expect(composer(page)).toHaveValue("你好");
  await composer(page).press("Enter");
  await expect(messages(page).getByRole("article")).toHaveText([/你好/]);

  await button(sidebar(page), "New task").click();
  await page.getByLabel("Title").focus();
  await compose("修复");
  await compose("登录");
  await page.keyboard.press("Enter");
  await expect(page.getByText("Created T1")).toBeVisible();
  expect((await belay.owner.call("GET /tasks", {})).items.map((task) => task.title)).toEqual([
    "修复登录",
  ]);
});

test("loading older messages keeps the scroll position", async ({ belay, visit }) => {
  await belay.owner.call("POST /channels", { name: "general" });
  for (let n = 1; n <= 130; n++) await belay.owner.postMessage("#general", `Line ${n}.`);
  const page = await visit("/channels/general");
  await expect(page.getByText("Line 130.")).toBeInViewport();

  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route(/messages.*cursor=/, (route) => released.then(() => route.continue()));
  const scrollTop = () => messages(page).evaluate((log) => log.scrollTop);
  const visibleLine = page.getByText("Line 31.");
  await expect(async () => {
    await messages(page).evaluate((log) => log.scrollTo(0, 0));
    await expect(button(page, "Load older")).toHaveAttribute("aria-busy", "true", {
      timeout: 1000,
    });
  }).toPass();
  const before = (await visibleLine.boundingBox())!.y;
  release();
  await expect.poll(scrollTop).toBeGreaterThan(500);
  await expect
    .poll(async () => Math.abs((await visibleLine.boundingBox())!.y - before))
    .toBeLessThan(3);

  await belay.owner.postMessage("#general", "The newest");
  await button(page, "Jump to latest").click();
  await expect(page.getByText("The newest")).toBeInViewport();
});

test("search finds an old message and opens the conversation at that message", async ({
  belay,
  visit,
}) => {
  await belay.owner.call("POST /channels", { name: "general" });
  await belay.owner.postMessage("#general", "登录页面 needs a rewrite");
  await Promise.all(
    Array.from({ length: 120 }, (_, n) => belay.owner.postMessage("#general", `Line ${n}.`)),
  );
  await expect
    .poll(async () => (await belay.owner.call("GET /search", { q: "登录" })).items)
    .toHaveLength(1);

  const page = await visit("/inbox");
  await button(sidebar(page), "Search").click();
  await page.keyboard.type("登录");
  await expect(page.getByRole("option", { name: "#general", selected: true })).toBeVisible();
  await page.keyboard.press("Enter");
  await expect(messages(page).getByText("needs a rewrite")).toBeInViewport();
});
