import { expect, test } from "vitest";
import { zh } from "./zh";

const placeholders = (text: string) => new Set(text.match(/\{\w+\}/g));

test("each Chinese text has the same placeholders as its English text", () => {
  for (const [english, chinese] of Object.entries(zh)) {
    expect(placeholders(chinese), english).toEqual(placeholders(english));
  }
});
