import { expect, test, vi } from "vitest";
import { formatShortDateTime, formatTime } from "@/i18n/format";
import { describeWaitReason } from "./waitReasons";

test.each([
  ["2027-01-10T18:00", formatTime],
  ["2027-01-14T18:00", formatShortDateTime],
])("a wait until %s includes the date unless it is today", (until, format) => {
  vi.setSystemTime("2027-01-10T09:00");
  const text = describeWaitReason({ reason: "account_limited", detail: "", on: null, until });
  expect(text).toBe(`Account limited until ${format(until)}`);
});
