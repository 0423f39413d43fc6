import { expect, test } from "vitest";
import { fromCron } from "./recurrence";

test.each([
  ["15 * * * *", { repeat: "hourly", time: "00:15" }],
  ["0 9 * * *", { repeat: "daily", time: "09:00" }],
  ["30 17 * * 1-5", { repeat: "weekdays", time: "17:30" }],
  ["0 0 * * 0", { repeat: "weekly", weekday: 0 }],
  ["0 3 28 * *", { repeat: "monthly", day: 28 }],
])("%s is a simple recurrence", (cron, recurrence) =>
  expect(fromCron(cron)).toMatchObject(recurrence),
);

test.each([
  "*/5 * * * *",
  "0 9 1 * 1",
  "0 9 * 6 *",
  "0 0 9 * * *",
  "0 9 31 * *",
  "0 9,17 * * *",
  "@daily",
  "",
])("%j is not a simple recurrence", (cron) => expect(fromCron(cron)).toBeUndefined());
