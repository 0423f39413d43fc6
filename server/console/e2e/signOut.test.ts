import type { Page } from "@playwright/test";
import type { Belay } from "./support/belay";
import {
  button,
  composer,
  expect,
  navigateTo,
  sendMessage,
  sidebar,
  test,
} from "./support/fixtures";
import { invite, PASSWORD } from "./support/users";

const PRIVATE_TEXTS = ["confidential message", "confidential draft", "confidential comment"];
const CHANGES_PATH = "/tasks/T1?tab=changes";

/** Creates a channel and a task with a diff, and the users mei and jonas, who can see both. */
async function setUp(belay: Belay) {
  const mei = await invite(belay, "mei");
  await invite(belay, "jonas");
  await belay.owner.call("POST /channels", { name: "general", members: ["mei", "jonas"] });
  await belay.agent("coder", "echo hello > greeting.txt");
  const repo = await belay.repository("shop", { "greeting.txt": "hi\n" });
  await belay.owner.call("PATCH /projects/{project}", { project: "default", repo });
  const task = await belay.owner.call("POST /tasks", { title: "Greet", assignee: "coder" });
  await belay.owner.waitForTaskState(task, "completed");
  return mei;
}

/** Returns the private texts that appear anywhere in the page's local or session storage. */
async function storedPrivateTexts(page: Page) {
  const stored = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));
  return PRIVATE_TEXTS.filter((text) => stored.includes(text));
}

/** Leaves a message that failed to send, a composer draft and an unsent line comment. */
async function leaveUnsentText(page: Page) {
  await page.route("**/messages", (route) => route.abort());
  await sendMessage(page, "confidential message");
  await expect(page.getByRole("alert")).toContainText("Not sent.");
  await composer(page).fill("confidential draft");
  await navigateTo(page, CHANGES_PATH);
  await button(page, "Comment on line 1").click();
  await page.getByLabel("Your comment").fill("confidential comment");
  expect(await storedPrivateTexts(page)).toEqual(PRIVATE_TEXTS);
}

async function selectFromAccountMenu(page: Page, organization: string, action: string) {
  await button(sidebar(page), organization).click();
  await page.getByRole("menuitem", { name: action }).click();
}

/** Ends the session without a sign-out, as expiry does, then signs in and opens the task's diff. */
async function expireSessionAndSignIn(page: Page, name: string) {
  await page.goto("about:blank");
  await page.context().clearCookies();
  await page.goto(CHANGES_PATH);
  await page.getByLabel("User name").fill(name);
  await page.getByLabel("Password").fill(PASSWORD);
  await page.keyboard.press("Enter");
  await expect(button(page, "Comment on line 1")).toBeVisible();
}

test("signing out deletes unsent text, signs out every tab and keeps preferences", async ({
  belay,
  visit,
}) => {
  const page = await visit("/channels/general", { as: await setUp(belay) });
  await leaveUnsentText(page);
  await button(page, "Split").click();

  const otherTab = await page.context().newPage();
  await otherTab.goto("/channels/general");
  await expect(composer(otherTab)).toHaveValue("confidential draft");

  await selectFromAccountMenu(page, "default", "Sign out mei");
  for (const tab of [page, otherTab]) {
    await expect(button(tab, "Sign in")).toBeVisible();
    expect(await storedPrivateTexts(tab)).toEqual([]);
  }
  expect(await page.evaluate(() => localStorage.getItem("belay.diff"))).toBe('"split"');
});

test("after a session expires, unsent text returns to its author and reaches nobody else", async ({
  belay,
  visit,
}) => {
  const page = await visit("/channels/general", { as: await setUp(belay) });
  await leaveUnsentText(page);

  await expireSessionAndSignIn(page, "mei");
  await expect(page.getByLabel("Your comment")).toHaveValue("confidential comment");
  expect(await storedPrivateTexts(page)).toEqual(PRIVATE_TEXTS);

  await expireSessionAndSignIn(page, "jonas");
  await expect(page.getByLabel("Your comment")).toHaveCount(0);
  expect(await storedPrivateTexts(page)).toEqual([]);
});

test("unsent text with no recorded owner survives a reload, but not a sign-in", async ({
  belay,
  visit,
}) => {
  const page = await visit("/channels/general", { as: await setUp(belay) });
  const removeOwner = () => page.evaluate(() => localStorage.removeItem("belay.owner"));
  await leaveUnsentText(page);

  await removeOwner();
  await page.reload();
  await expect(page.getByLabel("Your comment")).toHaveValue("confidential comment");

  await removeOwner();
  await expireSessionAndSignIn(page, "jonas");
  await expect(page.getByLabel("Your comment")).toHaveCount(0);
  expect(await storedPrivateTexts(page)).toEqual([]);
});

test("a draft survives switching to another organization and back", async ({ belay, visit }) => {
  await belay.owner.call("POST /channels", { name: "general" });
  await belay.owner.call("POST /organizations", { name: "northwind" });
  const page = await visit("/channels/general");
  await composer(page).fill("confidential draft");

  await selectFromAccountMenu(page, "default", "Switch to northwind");
  await selectFromAccountMenu(page, "northwind", "Switch to default");
  await sidebar(page).getByRole("link", { name: "general" }).click();
  await expect(composer(page)).toHaveValue("confidential draft");
});
