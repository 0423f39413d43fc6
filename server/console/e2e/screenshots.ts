// Takes screenshots of every page in four variants (saved in test-results/screenshots), and the
// screenshots for the manual (saved in docs/images).
import type { Page } from "@playwright/test";
import { createDemoData } from "./support/demoData";
import { DIALOGS } from "./support/dialogs";
import { button, navigateTo, PHONE, test } from "./support/fixtures";

const VARIANTS = {
  light: {},
  dark: { colorScheme: "dark" },
  phone: PHONE,
  chinese: { locale: "zh-CN" },
} as const;

async function takeScreenshot(page: Page, path: string) {
  await page.mouse.move(0, 0);
  // No event signals that syntax highlighting and row measurement have finished.
  await page.waitForTimeout(400);
  await page.screenshot({ path });
}

const expandEdit = (page: Page) => page.getByRole("button", { name: /^Edit.*total\.ts/ }).click();

for (const [variant, options] of Object.entries(VARIANTS)) {
  test(`every page, ${variant}`, async ({ belay, visit }) => {
    const pages = await createDemoData(belay);
    const page = await visit("/inbox", options);
    const phonePages = {
      home: "/inbox",
      chat: "/chat",
      more: "/more",
      "task-details": `${pages.task}?tab=details`,
    };
    for (const [name, path] of Object.entries({
      ...pages,
      ...(variant === "phone" && phonePages),
    })) {
      await navigateTo(page, path);
      if (name === "task-activity") await expandEdit(page);
      await takeScreenshot(page, `test-results/screenshots/${variant}/${name}.png`);
    }
    for (const [name, open] of Object.entries(DIALOGS)) {
      await open(page);
      await takeScreenshot(page, `test-results/screenshots/${variant}/dialog-${name}.png`);
      await page.keyboard.press("Escape");
    }
  });
}

test("screenshots for the manual", async ({ belay, visit }) => {
  const pages = await createDemoData(belay);
  const page = await visit("/inbox", {
    viewport: { width: 1440, height: 810 },
    deviceScaleFactor: 1.5,
  });
  const saveForManual = (name: string) => takeScreenshot(page, `../../docs/images/${name}.png`);
  await navigateTo(page, pages.task);
  await navigateTo(page, pages["inbox-approval"]);
  await navigateTo(page, pages.inbox);
  await navigateTo(page, pages.board);
  await saveForManual("board");

  await navigateTo(page, pages["task-changes"]);
  await button(page, "Split").click();
  await button(page, "Comment on line 9").last().click();
  await page.keyboard.type("Does a discount larger than the cart make this negative?");
  await saveForManual("changes");

  await page.emulateMedia({ colorScheme: "dark" });
  await navigateTo(page, pages["task-activity"]);
  await expandEdit(page);
  await saveForManual("task-activity");
});
