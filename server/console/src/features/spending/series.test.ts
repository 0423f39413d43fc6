import { expect, test } from "vitest";
import { rangeStart, toSeries } from "./series";

const makeUsage = (input_tokens: number) => ({
  input_tokens,
  output_tokens: 0,
  cache_read_tokens: 0,
  cache_write_tokens: 0,
  cost_usd: 0,
  unpriced_tokens: 0,
  partial: false,
});

test("a range of days begins at local midnight", () => {
  const start = rangeStart(
    { interval: "day", bucketCount: 7 },
    Date.parse("2027-01-10T20:00:00Z"),
    330,
  );
  expect(start).toBe(Date.parse("2027-01-05T00:00:00+05:30"));
});

test("empty buckets are kept, and small groups are summed into one series", () => {
  const groups = [..."abcdefg"].map((name, n) => ({ name, usage: makeUsage(n + 1) }));
  const series = groups.map((group) => ({ ...group, at: "2027-01-02T00:00:00Z" }));
  const chart = toSeries(
    { from: "2027-01-01T00:00:00Z", groups, series },
    { interval: "day", bucketCount: 2 },
    "tokens",
  );
  expect(chart.names).toEqual([..."gfedc", null]);
  expect(chart.buckets.map((bucket) => bucket.values)).toEqual([
    [0, 0, 0, 0, 0, 0],
    [7, 6, 5, 4, 3, 3],
  ]);
});
