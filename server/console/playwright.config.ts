import { defineConfig } from "@playwright/test";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const folders = (process.env.PATH ?? "").split(delimiter);
const chromium =
  process.env.CHROMIUM ??
  [
    ...["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
      folders.map((folder) => join(folder, name)),
    ),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  ].find(existsSync);
if (!chromium)
  throw new Error(
    "Chromium was not found on the PATH. Install it, or set CHROMIUM to its executable.",
  );

export default defineConfig({
  testDir: "e2e",
  workers: 2,
  fullyParallel: true,
  forbidOnly: true,
  reporter: "list",
  // The timeouts allow for a heavily loaded machine. A passing test never waits this long.
  timeout: 240_000,
  expect: { timeout: 45_000 },
  use: {
    actionTimeout: 45_000,
    viewport: { width: 1360, height: 850 },
    locale: "en-US",
    reducedMotion: "reduce",
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: chromium,
      // Under the name belay.test, the page is plain HTTP and not a secure context, as on a local
      // network.
      args: [
        "--host-resolver-rules=MAP belay.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--disable-gpu",
        "--disable-quic",
      ],
    },
  },
  projects: [
    { name: "tests", testMatch: "*.test.ts" },
    { name: "bench", testMatch: "bench.ts", workers: 1, timeout: 900_000 },
    { name: "screenshots", testMatch: "screenshots.ts", timeout: 900_000 },
  ],
});
