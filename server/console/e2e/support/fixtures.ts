// Test fixtures. Each test gets its own Belay installation, and fails on any script error or
// content security policy violation.
import { expect, test as base, type BrowserContextOptions, type Page } from "@playwright/test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { ApiClient } from "./api";
import { Belay } from "./belay";
import { signIn } from "./users";

export { expect };

export const PHONE = { viewport: { width: 390, height: 780 }, isMobile: true, hasTouch: true };

interface VisitOptions extends BrowserContextOptions {
  /** The user to sign in as. Defaults to the owner; null stays signed out. */
  as?: ApiClient | null;
  origin?: string;
  /** An additional origin that the browser may be redirected to. */
  externalOrigin?: string;
}

interface Fixtures {
  /** An installation whose server has not been started. */
  unstarted: Belay;
  belay: Belay;
  /** Opens a page in a new browser context. */
  visit: (path: string, options?: VisitOptions) => Promise<Page>;
}

/**
 * Serves the assets of a `vite build` instead of the embedded ones, so that testing a change needs
 * no `cargo build`. The HTML still comes from the server; otherwise the browser would block its
 * requests to a local address.
 */
async function serveAssetsFrom(dist: string, page: Page) {
  const assetPaths = readFileSync(join(dist, "index.html"), "utf8").match(/\/assets\/[^"]+/g)!;
  const [script, styles] = [".js", ".css"].map((extension) =>
    assetPaths.findLast((path) => path.endsWith(extension))!,
  );
  await page.context().route("**/assets/*", (route) => {
    const { pathname } = new URL(route.request().url());
    if (existsSync(join(dist, pathname))) return route.fulfill({ path: join(dist, pathname) });
    if (pathname.endsWith(".css")) return route.fulfill({ path: join(dist, styles!) });
    return route.fulfill({ contentType: "text/javascript", body: `import "${script}";` });
  });
}

export const test = base.extend<Fixtures>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from it.
  unstarted: async ({}, provide, { expectedStatus }) => {
    const belay = new Belay();
    await provide(belay);
    await belay.close(base.info().status !== expectedStatus);
  },
  belay: async ({ unstarted }, provide) => {
    await unstarted.start();
    await provide(unstarted);
  },
  visit: async ({ browser, unstarted: belay }, provide) => {
    const pages: Page[] = [];
    const errors: string[] = [];
    await provide(
      async (
        path,
        {
          as = belay.owner,
          origin = belay.origin,
          externalOrigin: externalOrigin = origin,
          ...options
        } = {},
      ) => {
        const page = await (await browser.newContext({ baseURL: origin, ...options })).newPage();
        pages.push(page);
        page.on("pageerror", (error) => errors.push(error.stack ?? error.message));
        page.on("dialog", (dialog) => errors.push(`A script opened a dialog: ${dialog.message()}`));
        page.on("console", (line) => {
          if (line.text().includes("Content Security Policy")) errors.push(line.text());
        });
        page.on("request", (request) => {
          const url = request.url();
          if (![origin, externalOrigin].some((allowed) => url.startsWith(allowed))) {
            errors.push(`Loaded ${url}`);
          }
        });
        if (process.env.CONSOLE_DIST) await serveAssetsFrom(process.env.CONSOLE_DIST, page);
        if (as) await signIn(page, belay, as, origin);
        await page.goto(path);
        return page;
      },
    );
    for (const page of pages) await page.context().close();
    expect(errors).toEqual([]);
  },
});

export const composer = (page: Page) =>
  page.getByRole("combobox", { name: "Message", exact: true });
export const messages = (page: Page) => page.getByRole("log", { name: "Messages" });
export const sidebar = (page: Page) => page.getByRole("navigation", { name: "Main" });
export const button = (scope: Pick<Page, "getByRole">, name: string) =>
  scope.getByRole("button", { name, exact: true });

export async function sendMessage(page: Page, text: string) {
  await composer(page).fill(text);
  await composer(page).press("Enter");
}

/** Selects an action from a "More actions" menu. */
export async function selectMenuAction(page: Page, scope: Pick<Page, "getByRole">, action: string) {
  await button(scope, "More actions").click();
  await page.getByRole("menuitem", { name: action }).click();
}

/** Opens a picker and selects an option. */
export async function pickOption(page: Page, opener: string, option: string) {
  await button(page, opener).click();
  await page.getByRole("option", { name: option }).click();
}

/** Navigates without reloading the console, and waits until nothing is loading. */
export async function navigateTo(page: Page, path: string) {
  await page.evaluate((to) => {
    history.pushState(history.state, "", to);
    return new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  }, path);
  await expect(page.locator("main[aria-busy=true]")).toHaveCount(0);
  await expect(page.getByRole("heading").first()).toBeVisible();
  await expect(page.getByRole("status", { name: /^(Loading|加载中)$/ })).toHaveCount(0);
  expect(
    await page.getByRole("heading", { name: /^(This could not be loaded|Not found)$/ }).count(),
    path,
  ).toBe(0);
}
