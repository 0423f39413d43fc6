import type { Page } from "@playwright/test";
import { button, expect, sidebar, test } from "./support/fixtures";
import { PASSWORD } from "./support/users";

test("the sign-in link that belay up prints works only once", async ({
  unstarted: belay,
  visit,
}) => {
  await belay.start("up");
  await expect.poll(() => belay.log("server")).toContain("#code=");
  const link = /http\S+#code=\S+/.exec(belay.log("server"))![0];

  const page = await visit(link, { as: null, origin: belay.url });
  await expect(page).toHaveURL("/welcome");
  await expect(page.getByText("local is connected")).toBeVisible();
  await expect(page.getByText("The worker found no agent CLI")).toBeVisible();

  const second = await visit(link, { as: null, origin: belay.url });
  await expect(second.getByRole("alert")).toBeVisible();
  await expect(button(second, "Sign in")).toBeVisible();
});

test("an invited user joins, signs in with a password, and loses access when removed", async ({
  belay,
  visit,
}) => {
  const admin = await visit("/settings?tab=members");
  await button(admin, "Invite someone").click();
  await button(admin, "Create link").click();
  const page = await visit(await admin.getByRole("code").innerText(), { as: null });
  await button(admin, "Done").click();

  const submitCredentials = async (password: string) => {
    await page.getByLabel("User name").fill("mei");
    await page.getByLabel("Password").fill(password);
    await page.keyboard.press("Enter");
  };
  await submitCredentials(PASSWORD);
  await button(sidebar(page), "default").click();
  await page.getByRole("menuitem", { name: "Sign out mei" }).click();
  await expect(page).toHaveURL("/sign-in");

  await page.goto("/settings?tab=tokens");
  await submitCredentials("not the password");
  await expect(page.getByRole("alert")).toBeVisible();
  await submitCredentials(PASSWORD);
  await button(page, "New token").click();
  await page.getByLabel("Name").fill("laptop");
  await button(page, "Create token").click();
  const headers = { authorization: `Bearer ${await page.getByRole("code").innerText()}` };
  expect(await (await fetch(`${belay.url}/api/v1/me`, { headers })).json()).toMatchObject({
    name: "mei",
  });

  await button(admin, "Remove mei").click();
  await button(admin.getByRole("dialog"), "Remove").click();
  await expect(page).toHaveURL(/sign-in/);
});

test("users link an account, join and sign in through an OpenID Connect provider", async ({
  unstarted: belay,
  visit,
}) => {
  const providerOrigin = await belay.startOidcProvider();
  await belay.start();
  const signInAtProvider = async (page: Page, buttonName: string, address: string) => {
    await button(page, buttonName).click();
    await page.getByLabel("Address").fill(address);
    await page.keyboard.press("Enter");
  };

  const owner = await visit("/settings", { externalOrigin: providerOrigin });
  await signInAtProvider(owner, "Link account", "owner@acme.test");
  await expect(owner.getByText("You can sign in as owner@acme.test.")).toBeVisible();
  await owner.context().clearCookies();
  await owner.goto("/tasks");
  await signInAtProvider(owner, "Continue with Acme ID", "owner@acme.test");
  await expect(owner).toHaveURL("/tasks");

  const mei = await visit("/sign-in", { as: null, externalOrigin: providerOrigin });
  await signInAtProvider(mei, "Continue with Acme ID", "mei@acme.test");
  await expect(mei.getByRole("alert")).toContainText("Ask an admin for an invitation");
  await mei.context().clearCookies();
  await mei.goto((await belay.owner.call("POST /invitations", {})).link);
  await signInAtProvider(mei, "Continue with Acme ID", "mei@acme.test");
  await expect(sidebar(mei)).toBeVisible();
  expect((await belay.owner.call("GET /members", {})).items.map((member) => member.name)).toContain(
    "mei",
  );
});

test("the selected language and theme survive a reload", async ({ belay: _, visit }) => {
  const page = await visit("/settings", { locale: "zh-CN" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await expect(page.getByRole("heading", { name: "设置" })).toBeVisible();
  const light = await background();
  await button(page, "深色").click();
  await button(page, "English").click();
  await expect(page.getByRole("heading", { name: "Settings" })).toBeVisible();
  expect(await background()).not.toBe(light);
});
