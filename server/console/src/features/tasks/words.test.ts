import { expect, test, vi } from "vitest";
import { clock, shortTime } from "@/i18n/format";
import { waitingText } from "./words";

test.each([
  ["2027-01-10T18:00", clock],
  ["2027-01-14T18:00", shortTime],
])("a wait until %s names the day unless it is today", (until, shown) => {
  vi.setSystemTime("2027-01-10T09:00");
  const text = waitingText({ reason: "account_limited", detail: "", on: null, until });
  expect(text).toBe(`Account limited until ${shown(until)}`);
});
