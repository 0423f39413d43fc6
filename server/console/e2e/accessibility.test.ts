import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { createDemoData } from "./support/demoData";
import { DIALOGS } from "./support/dialogs";
import { composer, expect, navigateTo, PHONE, test } from "./support/fixtures";

test("axe finds no serious violation on any page, in either theme", async ({ belay, visit }) => {
  test.slow();
  const pages = await createDemoData(belay);
  const failures: string[] = [];
  const checkPage = async (page: Page, name: string) => {
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"] });
      // The themes differ only in color, so the dark theme runs only the color rules.
      const { violations } = await (
        colorScheme === "dark" ? axe.withRules(["color-contrast", "link-in-text-block"]) : axe
      ).analyze();
      for (const { id, impact, nodes } of violations) {
        if (impact !== "serious" && impact !== "critical") continue;
        failures.push(
          `${name}, ${colorScheme}: ${id} in ${nodes.length}: ${nodes[0]!.html} ${nodes[0]!.failureSummary}`,
        );
      }
    }
  };

  const page = await visit("/inbox");
  for (const [name, path] of Object.entries(pages)) {
    await navigateTo(page, path);
    if (name === "task-activity") {
      await page.getByRole("button", { name: /^Edit.*total\.ts/ }).click();
    }
    if (name === "channel") await composer(page).pressSequentially("@");
    await checkPage(page, name);
  }
  for (const [name, open] of Object.entries(DIALOGS)) {
    await open(page);
    await checkPage(page, `the ${name} dialog`);
    await page.keyboard.press("Escape");
  }

  const phone = await visit("/inbox", PHONE);
  for (const path of ["/chat", "/more", "/tasks"]) {
    await navigateTo(phone, path);
    await checkPage(phone, `${path} on a phone`);
  }
  expect(failures).toEqual([]);
});
