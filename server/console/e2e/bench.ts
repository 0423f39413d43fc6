// Benchmarks the console on large data sets, using the binary named by BELAY_BINARY. It prints the
// measurements and enforces no thresholds.
import type { Locator, Page } from "@playwright/test";
import { cpus } from "node:os";
import { expect, test } from "./support/fixtures";

const RUNS = 5;
const SCROLL_FRAMES = 300;
const PIXELS_PER_FRAME = 100;

const percentile = (values: number[], fraction: number) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * fraction)]!;

async function runConcurrently(count: number, action: (n: number) => Promise<unknown>) {
  let next = 0;
  const runLoop = async () => {
    while (next < count) await action(++next);
  };
  await Promise.all(Array.from({ length: 32 }, runLoop));
}

/**
 * Measures the time from the start of navigation to the first frame that shows `selector`, with an
 * empty browser cache.
 */
async function measureTimeToUsable(page: Page, path: string, selector: string) {
  const browser = await page.context().newCDPSession(page);
  await browser.send("Network.clearBrowserCache");
  await page.goto("about:blank");
  await page.goto(path, { waitUntil: "commit" });
  return page.evaluate(async (target) => {
    const nextFrame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector(target)) await nextFrame();
    await nextFrame();
    return performance.now();
  }, selector);
}

/** Measures the time between frames while scrolling. Scrolling also loads more pages. */
const measureFrameTimes = (scroller: Locator, direction: number) =>
  scroller.evaluate(
    async (element, [frames, pixels]) => {
      const times = [];
      let last = await new Promise(requestAnimationFrame);
      while (times.length < frames!) {
        element.scrollBy(0, pixels!);
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
      }
      return times;
    },
    [SCROLL_FRAMES, direction * PIXELS_PER_FRAME],
  );

test("JavaScript size of the first screen", async ({ belay, visit }) => {
  await belay.agent("coder", "true");
  await belay.owner.waitForTaskState(
    await belay.owner.call("POST /tasks", { title: "Fill the Inbox", assignee: "coder" }),
    "completed",
  );
  const page = await visit("/inbox");
  const usableAt = await measureTimeToUsable(page, "/inbox", "main [data-index]");
  const scripts = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
      .filter((entry) => entry.name.endsWith(".js"))
      .map((entry) => entry.toJSON()),
  );
  const initialBytes = scripts
    .filter((entry) => entry.responseEnd < usableAt)
    .reduce((sum, entry) => sum + entry.encodedBodySize, 0);
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, Chromium ${page.context().browser()!.version()}`,
  );
  console.log(`The first screen's script: ${(initialBytes / 1000).toFixed(0)} KB gzipped`);
});

test("load and scroll times of three large views", async ({ belay, visit }) => {
  const { owner } = belay;
  await belay.agent("printer", "seq -f 'compiling unit %g of the build' 1 100000");
  await owner.waitForTaskState(
    await owner.call("POST /tasks", { title: "Print a lot", assignee: "printer" }),
    "completed",
    600_000,
  );
  const thread = await owner.call("POST /tasks", { title: "Talk a lot" });
  const bodies = [
    "Looks good to me.",
    "The **second** case fails, see `total.ts` and T1.\n\n- one\n- two",
    "```ts\nconst sum = a + b;\n```",
  ];
  await runConcurrently(10_000, (n) =>
    owner.postMessage(thread.conversation, `Message ${n}.\n${bodies[n % 3]}`),
  );
  await runConcurrently(1998, (n) =>
    owner.call("POST /tasks", {
      title: `Task number ${n}, with a title of a usual length`,
      labels: n % 3 ? [] : ["bug"],
    }),
  );

  const page = await visit("/inbox");
  const views = [
    {
      name: "Thread of 10,000 messages",
      path: "/tasks/T2",
      scroller: page.getByRole("log"),
      direction: -1,
    },
    {
      name: "Activity of 100,000 entries",
      path: "/tasks/T1?tab=activity",
      scroller: page.getByRole("log"),
      direction: -1,
    },
    {
      name: "Board of 2,000 tasks",
      path: "/tasks?view=board",
      scroller: page.getByRole("group", { name: "Open" }),
      direction: 1,
    },
  ];
  const rows: Record<string, object> = {};
  for (const { name, path, scroller, direction } of views) {
    const loadTimes = [];
    while (loadTimes.length < RUNS) {
      loadTimes.push(await measureTimeToUsable(page, path, "main [data-index]"));
    }
    await page.waitForTimeout(1500);
    const topRow = () => scroller.locator("[data-index]").first().innerText();
    const before = await topRow();
    const frames = await measureFrameTimes(scroller, direction);
    expect(await topRow(), "the view really scrolled").not.toBe(before);
    rows[name] = {
      "usable, median ms": Math.round(percentile(loadTimes, 0.5)),
      "slowest ms": Math.round(Math.max(...loadTimes)),
      "frame, median ms": Number(percentile(frames, 0.5).toFixed(1)),
      "p95 ms": Number(percentile(frames, 0.95).toFixed(1)),
      "longest ms": Math.round(Math.max(...frames)),
    };
  }
  console.table(rows);
});
