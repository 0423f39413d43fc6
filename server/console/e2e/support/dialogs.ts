// Opens each of the larger dialogs, in either language. Needs the data from demoData.ts.
import type { Page } from "@playwright/test";
import { expect, navigateTo } from "./fixtures";

const dialogAt = (path: string, open: (page: Page) => Promise<void>) => async (page: Page) => {
  await navigateTo(page, path);
  await open(page);
  await expect(page.getByRole("dialog")).toBeVisible();
};

const clickButton = (name: RegExp) => (page: Page) => page.getByRole("button", { name }).click();

export const DIALOGS = {
  task: dialogAt("/fleet", (page) => page.keyboard.press("c")),
  search: dialogAt("/fleet", async (page) => {
    await page.keyboard.press("/");
    await page.getByRole("dialog").getByRole("combobox").fill("cart");
    await expect(page.getByRole("option", { name: "T9" })).toBeVisible();
  }),
  agent: dialogAt("/fleet", clickButton(/New agent|新建智能体/)),
  worker: dialogAt("/workers", clickButton(/Add worker|添加工作机/)),
  schedule: dialogAt("/schedules", clickButton(/New schedule|新建定时任务/)),
  versions: dialogAt("/agents/atlas?tab=memory", (page) =>
    page.getByRole("article", { name: "N2" }).getByRole("button").first().click(),
  ),
  skill: dialogAt("/fleet?tab=skills", clickButton(/^release-notes/)),
  variables: dialogAt("/agents/atlas?tab=environment", clickButton(/Edit variables|编辑变量/)),
  mcp: dialogAt("/agents/atlas?tab=environment", clickButton(/(Edit|编辑) tracker/)),
};
