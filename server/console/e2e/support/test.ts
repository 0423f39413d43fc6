// The fixtures: each test has a Belay of its own, and fails on any script error or breach of the security policy.
import { test as base, expect, type BrowserContextOptions, type Page } from "@playwright/test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Belay, type Api } from "./belay";
import { signIn } from "./people";

export { expect };

export const PHONE = { viewport: { width: 390, height: 780 }, isMobile: true, hasTouch: true };

interface Visit extends BrowserContextOptions {
  /** The owner by default, and nobody if null. */
  as?: Api | null;
  origin?: string;
  /** Another origin that the browser may be sent to. */
  away?: string;
}

interface Fixtures {
  /** Not started yet. */
  fresh: Belay;
  belay: Belay;
  /** Opens a page in a new browser. */
  visit: (path: string, options?: Visit) => Promise<Page>;
}

/**
 * Puts a `vite build` in place of the console in the binary, so that trying a change takes no `cargo build`. The page
 * itself stays the server's, or the browser would not let it reach a local address.
 */
async function serveFrom(dist: string, page: Page) {
  const named = readFileSync(join(dist, "index.html"), "utf8").match(/\/assets\/[^"]+/g)!;
  const [script, styles] = [".js", ".css"].map((ending) => named.findLast((it) => it.endsWith(ending))!);
  await page.context().route("**/assets/*", (route) => {
    const { pathname } = new URL(route.request().url());
    if (existsSync(join(dist, pathname))) return route.fulfill({ path: join(dist, pathname) });
    if (pathname.endsWith(".css")) return route.fulfill({ path: join(dist, styles!) });
    return route.fulfill({ contentType: "text/javascript", body: `import "${script}";` });
  });
}

export const test = base.extend<Fixtures>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  fresh: async ({}, provide, { expectedStatus }) => {
    const belay = new Belay();
    await provide(belay);
    await belay.close(base.info().status !== expectedStatus);
  },
  belay: async ({ fresh }, provide) => {
    await fresh.start();
    await provide(fresh);
  },
  visit: async ({ browser, fresh: belay }, provide) => {
    const pages: Page[] = [];
    const faults: string[] = [];
    await provide(async (path, { as = belay.owner, origin = belay.origin, away = origin, ...options } = {}) => {
      const page = await (await browser.newContext({ baseURL: origin, ...options })).newPage();
      pages.push(page);
      page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
      page.on("dialog", (dialog) => faults.push(`A script opened a dialog: ${dialog.message()}`));
      page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
      page.on(
        "request",
        (request) =>
          [origin, away].some((it) => request.url().startsWith(it)) || faults.push(`Loaded ${request.url()}`),
      );
      if (process.env.CONSOLE_DIST) await serveFrom(process.env.CONSOLE_DIST, page);
      if (as) await signIn(page, belay, as, origin);
      await page.goto(path);
      return page;
    });
    for (const page of pages) await page.context().close();
    expect(faults).toEqual([]);
  },
});

export const composer = (page: Page) => page.getByRole("combobox", { name: "Message", exact: true });
export const messages = (page: Page) => page.getByRole("log", { name: "Messages" });
export const sidebar = (page: Page) => page.getByRole("navigation", { name: "Main" });
export const button = (scope: Pick<Page, "getByRole">, name: string) =>
  scope.getByRole("button", { name, exact: true });

export async function write(page: Page, text: string) {
  await composer(page).fill(text);
  await composer(page).press("Enter");
}

/** From a menu of more actions. */
export async function choose(page: Page, scope: Pick<Page, "getByRole">, action: string) {
  await button(scope, "More actions").click();
  await page.getByRole("menuitem", { name: action }).click();
}

/** From a picker. */
export async function pick(page: Page, opener: string, option: string) {
  await button(page, opener).click();
  await page.getByRole("option", { name: option }).click();
}

/** Goes to another page without loading the console again, and waits until nothing is loading. */
export async function show(page: Page, path: string) {
  await page.evaluate((to) => {
    history.pushState(history.state, "", to);
    return new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  }, path);
  await expect(page.locator("main[aria-busy=true]")).toHaveCount(0);
  await expect(page.getByRole("heading").first()).toBeVisible();
  await expect(page.getByRole("status", { name: /^(Loading|加载中)$/ })).toHaveCount(0);
  expect(await page.getByRole("heading", { name: /^(This could not be loaded|Nothing here)$/ }).count(), path).toBe(0);
}
