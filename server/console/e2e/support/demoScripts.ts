// What the agents of demoData.ts do, and the source files that they edit.
import type { AgentScript, ScriptStep } from "./agentScript";

const completeTask = (summary: string): ScriptStep => ({
  belay: "complete_task",
  input: { summary },
});

export const TOTAL_BEFORE = `import { taxRate } from "./tax";

export function total(cart: Cart): number {
  let sum = 0;
  for (const line of cart.lines) {
    sum += Math.round(line.price * line.quantity * (1 + taxRate(cart.region)));
  }
  return sum - cart.discount;
}
`;

const TOTAL_AFTER = `import { taxRate } from "./tax";

/** In cents. Tax is rounded once, on the whole order, as the invoice does. */
export function total(cart: Cart): number {
  let sum = 0;
  for (const line of cart.lines) {
    sum += line.price * line.quantity;
  }
  return Math.round((sum - cart.discount) * (1 + taxRate(cart.region)));
}
`;

export const TEST_BEFORE = `import { expect, test } from "vitest";
import { line } from "./fixtures";
import { total } from "./total";

test("an empty cart costs nothing", () => {
  expect(total({ region: "CA", lines: [], discount: 0 })).toBe(0);
});
`;

const TEST_AFTER = `${TEST_BEFORE}
test("rounds tax once per order", () => {
  const lines = [line(999), line(999), line(999)];
  expect(total({ region: "CA", lines, discount: 0 })).toBe(3238);
});
`;

const FAILING_TEST_OUTPUT = `FAIL  src/cart/total.test.ts > rounds tax once per order
AssertionError: expected 3239 to be 3238
  at src/cart/total.test.ts:41:27

Tests  1 failed | 23 passed (24)`;

export const AGENT_SCRIPTS: AgentScript[] = [
  {
    promptIncludes: "off by a cent",
    steps: [
      {
        think:
          "The invoice and the cart disagree, so one of them rounds too early. Find where each computes tax.",
      },
      { search: "taxRate" },
      { read: "src/cart/total.ts" },
      { read: "src/cart/tax.ts" },
      { read: "src/invoice/render.ts" },
      {
        say: "The cart rounds tax on **each line**, and the invoice once on the whole order. A test should show it.",
      },
      { write: "src/cart/total.test.ts", text: TEST_AFTER },
      { shell: "npm test -- total", output: FAILING_TEST_OUTPUT, failed: true, ms: 700 },
      { write: "src/cart/total.ts", text: TOTAL_AFTER },
      { shell: "npm test", output: "Tests  212 passed (212)", ms: 1200 },
      {
        belay: "post_task_message",
        input: {
          body: "Found it: `total()` rounded tax per line, and the invoice rounds once. They drift apart on carts with three or more lines.",
        },
      },
      { tokens: 41_200 },
      completeTask(
        "Tax is now rounded once per order, after the discount, which matches the invoice.\n\n- Changed `src/cart/total.ts`\n- All 212 tests pass",
      ),
    ],
  },
  {
    promptIncludes: "Retry failed webhooks",
    steps: [
      { tokens: 88_000 },
      { read: "src/webhooks/send.ts" },
      { shell: "npm test -- webhooks", gate: "never" },
    ],
  },
  {
    promptIncludes: "product search",
    steps: [{ tokens: 23_500 }, { shell: "psql -f bench/search.sql", gate: "never" }],
  },
  {
    promptIncludes: "guest carts",
    steps: [
      { tokens: 12_900 },
      {
        belay: "request_input",
        input: {
          question:
            "About 4,100 guest carts are older than 90 days, and 37 of them hold gift cards. What should happen to those 37?",
          choices: ["Keep them", "Refund, then delete", "Delete them too"],
        },
      },
    ],
  },
  {
    promptIncludes: "payment keys",
    steps: [
      { tokens: 6100 },
      {
        belay: "block_task",
        input: {
          reason:
            "The staging key for the payment provider has expired, and only an admin can issue a new one.",
        },
      },
    ],
  },
  {
    promptIncludes: "unused styles",
    steps: [{ shell: "npx purgecss --css dist/*.css --output dist", ask: true }],
  },
  {
    promptIncludes: "alt text",
    steps: [{ tokens: 9400 }, completeTask("All 48 product images now have alt text.")],
  },
  {
    promptIncludes: "Node 22",
    steps: [{ tokens: 15_800 }, completeTask("CI and the image now use Node 22.")],
  },
  {
    promptIncludes: "release notes",
    steps: [
      {
        say: "Two changes are verified since 2.13:\n\n| Task | Change |\n|---|---|\n| T1 | Alt text on all product images |\n| T2 | CI runs on Node 22 |\n\nT3, the rounding fix, is waiting for review. I would hold the release for it.",
      },
    ],
  },
];
