import { expect, test } from "vitest";
import { findCompletion } from "./completion";

test.each([
  ["@", "@"],
  ["ask @cod", "@cod"],
  ["请看@审核", "@审核"],
  ["请看＠ｃｏ", "@co"],
  ["see #T1", "#T1"],
  ["mail ada@example", undefined],
  ["https://example.org/#top", undefined],
  ["run `npm i @types", undefined],
  ["@coder ", undefined],
])("typing %j completes %j", (text, expected) => {
  const completion = findCompletion(`${text} and more`, text.length);
  expect(completion && completion.prefix + completion.query).toBe(expected);
});
