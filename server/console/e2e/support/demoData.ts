// Demo data: a small team in the middle of a working day, with content on every page.
import { expect } from "@playwright/test";
import type { Input } from "@/api/types";
import { ApiClient } from "./api";
import type { Belay } from "./belay";
import { AGENT_SCRIPTS, TEST_BEFORE, TOTAL_BEFORE } from "./demoScripts";
import { invite } from "./users";

async function createWorkersAndAgents(belay: Belay) {
  await belay.worker(
    "build-01",
    { claude: AGENT_SCRIPTS, codex: AGENT_SCRIPTS },
    'slots = 6\nlabels = ["linux", "docker"]',
  );
  await belay.worker("studio", { claude: AGENT_SCRIPTS, opencode: AGENT_SCRIPTS }, "slots = 4");
  const agents = [
    [
      "atlas",
      "build-01",
      "claude",
      "You own checkout and payments. Write the failing test first, and keep each change small.",
    ],
    ["birch", "build-01", "codex", "You own the database and its migrations."],
    ["cedar", "studio", "claude", "You review others' work, and write the release notes."],
    ["delta", "studio", "opencode", "You take small chores."],
    ["ember", "studio", "opencode", "You keep dependencies unstarted."],
  ] as const;
  for (const [name, worker, runtime, instructions] of agents) {
    await belay.owner.call("POST /agents", { name, worker, runtime, instructions, shared: true });
  }
  for (const secret of ["github", "payments-sandbox", "wiki"]) {
    await belay.owner.call("PUT /secrets/{secret}", { secret, value: `dummy-${secret}` });
  }
  await belay.owner.call("PATCH /agents/{agent}", {
    agent: "atlas",
    env: { CI: "1", GH_TOKEN: { secret: "github" }, PAYMENTS_KEY: { secret: "payments-sandbox" } },
    mcp_servers: { tracker: { command: ["tracker-mcp", "--read-only"] } },
  });
}

async function createProjectsAndTasks(belay: Belay, mei: ApiClient) {
  const { owner } = belay;
  const local = await belay.repository("storefront", {
    "src/cart/total.test.ts": TEST_BEFORE,
    "src/cart/total.ts": TOTAL_BEFORE,
    "check.sh": "grep -q taxRate src/cart/total.ts\n",
  });
  // Git rewrites this URL to the local repository.
  const repo = "git@git.northwind.example:storefront.git";
  await belay.run("git", "config", "--global", `url.${local}.insteadOf`, repo);
  await owner.call("POST /projects", {
    name: "storefront",
    description: "The shop: catalogue, cart and checkout.",
    members: ["mei", "jonas", "atlas"],
    repo,
    check: "sh check.sh",
  });
  await owner.call("POST /projects", {
    name: "platform",
    description: "Webhooks, search, CI and everything else behind the shop.",
    members: ["jonas", "birch"],
  });
  const task = (title: string, fields: Partial<Input<"POST /tasks">>) =>
    owner.call("POST /tasks", { title, project: "storefront", ...fields });
  const issue = (title: string, fields: Partial<Input<"POST /issues">>) =>
    mei.call("POST /issues", { title, project: "storefront", ...fields });

  await issue("Customers report totals that differ from their invoice", {
    priority: "urgent",
    labels: ["bug"],
    description:
      "Three reports this week, each **one cent** apart. All had several items in the cart.",
  });
  await issue("Search is slow for two-letter queries", {
    project: "platform",
    priority: "high",
    labels: ["performance"],
  });
  await issue("Should gift cards expire?", { labels: ["question"] });
  await issue("结账页面在窄屏上换行错乱", { priority: "low", labels: ["design"] });

  const chores = [
    await task("Add alt text to product images", { assignee: "delta", labels: ["a11y"] }),
    await task("Move CI to Node 22", { assignee: "ember", project: "platform" }),
  ];
  const rounding = await task("Fix order totals that are off by a cent", {
    assignee: "atlas",
    priority: "urgent",
    labels: ["bug"],
    issue: "I1",
    description:
      'The cart\'s total differs from the invoice by one cent on some orders. See I1.\n\nDone when `npm test` passes with a case for this cart:\n\n```ts\nconst cart = { region: "CA", lines: [line(999), line(999), line(999)] };\n```',
  });
  for (const finishedTask of [...chores, rounding]) {
    await owner.waitForTaskState(finishedTask, "completed");
  }
  for (const { key } of chores) await mei.call("POST /tasks/{task}/verify", { task: key });

  await task("Delete abandoned guest carts", { assignee: "birch", project: "platform" });
  const keys = await task("Rotate the payment keys on staging", {
    assignee: "delta",
    priority: "high",
  });
  await task("Retry failed webhooks with backoff", {
    assignee: "atlas",
    project: "platform",
    priority: "high",
  });
  const search = await task("Add a trigram index for product search", {
    assignee: "birch",
    project: "platform",
    issue: "I2",
    labels: ["performance"],
  });
  await owner.waitForTaskState(keys, "blocked");
  await owner.waitForTaskState(search, "running");
  await owner.call("POST /agents/{agent}/stop", { agent: "ember" });
  await task("Remove unused styles", { assignee: "delta", priority: "low" });
  await task("Show delivery dates in the cart", { assignee: "atlas", labels: ["feature"] });
  await task("Upgrade the image pipeline", {
    assignee: "ember",
    project: "platform",
    priority: "low",
  });
  await task("Write the returns policy page", { assignee: "mei" });
  await task("Cache the category tree", { labels: ["performance"] });

  await owner.call("POST /teams", { name: "coders", agents: ["atlas", "birch"] });
  await owner.call("POST /plans", {
    project: "platform",
    assignee: "coders",
    tasks: [
      { id: "all", title: "Ship instant search", assignee: "ada" },
      { id: "api", title: "Add the suggestions endpoint", parent: "all", depends_on: [search.key] },
      {
        id: "import",
        title: "Import the synonyms",
        parent: "all",
        depends_on: [search.key],
        on_failure: "export",
      },
      { id: "export", title: "Take the synonyms from the CSV export", parent: "all" },
      { title: "Show suggestions while typing", parent: "all", depends_on: ["api", "import"] },
    ],
  });
}

async function createBudgets(owner: ApiClient) {
  await owner.call("PUT /budgets", {
    scope: "organization",
    unit: "usd",
    limit: 50,
    period: "day",
  });
  await owner.call("PUT /budgets", {
    scope: "agent",
    name: "atlas",
    unit: "tokens",
    limit: 5_000_000,
  });
  await owner.call("PUT /budgets", { scope: "agent", unit: "wakes", limit: 200 });
}

async function createAutomationAndNotes(owner: ApiClient) {
  await owner.call("POST /schedules", {
    name: "dependencies",
    cron: "0 6 1 * *",
    timezone: "Europe/Berlin",
    task: {
      title: "Update the dependencies",
      description: "Patch releases only.",
      assignee: "ember",
    },
  });
  await owner.call("POST /schedules", {
    name: "quarter",
    cron: "30 8 1 */3 *",
    message: {
      agent: "cedar",
      body: "Sum up what shipped last quarter.",
      conversation: "#releases",
    },
  });
  await owner.call("POST /triggers", {
    name: "bug-reports",
    kind: "github",
    events: ["issues.opened"],
    task: { title: "Triage: {{issue.title}}", assignee: "delta", project: "storefront" },
  });
  const content =
    "---\ndescription: How we write release notes.\n---\n\nOne line for each verified task.\n";
  await owner.call("PUT /skills/{skill}", {
    skill: "release-notes",
    files: [{ path: "SKILL.md", content }],
  });
  await owner.call("POST /notes", {
    agent: "atlas",
    pinned: true,
    text: "Money is always in **cents**, as integers.",
  });
  await owner.call("POST /notes", {
    agent: "atlas",
    text: "Tax is rounded on each line. See `src/cart/total.ts`.",
  });
  await owner.call("PATCH /notes/{note}", {
    note: "N2",
    text: "Tax is rounded once per order. See `src/cart/total.ts`.",
  });
}

export async function createDemoData(belay: Belay) {
  const organization = await belay.owner.call("POST /organizations", { name: "northwind" });
  belay.owner = new ApiClient(belay.url, organization.token);
  const owner = await invite(belay, "ada", "owner");
  belay.owner = owner;
  const [mei, jonas] = await Promise.all([invite(belay, "mei"), invite(belay, "jonas")]);
  await createWorkersAndAgents(belay);
  await createProjectsAndTasks(belay, mei);

  await createBudgets(owner);

  const members = ["mei", "jonas", "cedar"];
  await owner.call("POST /channels", { name: "releases", topic: "What ships, and when", members });
  await owner.call("POST /channels", {
    name: "checkout",
    topic: "Cart, payments and invoices",
    members,
  });
  await owner.call("POST /channels", { name: "incidents", private: true, members });
  await createAutomationAndNotes(owner);
  await mei.postMessage("#releases", "Can we ship 2.14 this afternoon?");
  await jonas.postMessage("#releases", "Staging has been green since this morning.");
  await jonas.postMessage("#releases", "T6 is still running, but it can wait for the next one.");
  await owner.postMessage(
    "#releases",
    "@cedar draft the release notes from what is verified, please.",
  );
  const replies = async () =>
    (await owner.call("GET /conversations/{conversation}/messages", { conversation: "#releases" }))
      .items;
  await expect.poll(async () => (await replies()).at(-1)?.author).toBe("cedar");
  await mei.postMessage("#releases", "Agreed. 等 T3 验收之后再发布。");
  await mei.postMessage(
    "#checkout",
    "@ada the rounding fix in T3 is ready for you. Support is waiting on it.",
  );
  await jonas.postMessage("@ada", "Do you have ten minutes for the search index today?");
  const file = await jonas.call(
    "POST /files",
    { name: "orders-that-differ.csv" },
    "order,cart,invoice\n10412,3239,3238\n",
  );
  await jonas.call("POST /files/{file}/attach", {
    file: file.id,
    conversation: "I1",
    body: "I can reproduce it with three items at $9.99.",
  });
  await owner.call("POST /dms", { with: "atlas" });
  const { link } = await owner.call("POST /invitations", { note: "Priya, from support" });
  await owner.call("POST /projects/{project}/rules", {
    project: "storefront",
    pattern: "npm test*",
  });
  await expect
    .poll(async () => (await owner.call("GET /attention", { kind: "approval" })).items)
    .toHaveLength(1);
  const inbox = (await owner.call("GET /attention", {})).items;
  const inboxItemPath = (kind: string) =>
    `/inbox?item=${inbox.find((item) => item.kind === kind)!.id}`;

  /** The path of every page, keyed by a name that is safe to use as a file name. */
  return {
    inbox: inboxItemPath("question"),
    "inbox-approval": inboxItemPath("approval"),
    "inbox-blocked": inboxItemPath("blocked_task"),
    "inbox-review": inboxItemPath("review"),
    board: "/tasks?view=board",
    list: "/tasks?view=list",
    task: "/tasks/T3",
    "task-running": "/tasks/T6",
    "task-activity": "/tasks/T3?tab=activity",
    "task-changes": "/tasks/T3?tab=changes",
    "task-plan": "/tasks/T15?tab=plan",
    graph: "/tasks?view=graph",
    report: "/report",
    issues: "/issues",
    issue: "/issues/I1",
    projects: "/projects",
    project: "/projects/storefront",
    "project-repository": "/projects/storefront?tab=repository",
    "project-rules": "/projects/storefront?tab=rules",
    "project-settings": "/projects/storefront?tab=settings",
    schedules: "/schedules",
    schedule: "/schedules/dependencies",
    triggers: "/schedules?tab=triggers",
    trigger: "/triggers/bug-reports",
    channel: "/channels/releases",
    direct: "/dm/atlas",
    fleet: "/fleet",
    teams: "/fleet?tab=teams",
    roles: "/fleet?tab=roles",
    role: "/roles/reviewer",
    skills: "/fleet?tab=skills",
    agent: "/agents/atlas",
    "agent-memory": "/agents/atlas?tab=memory",
    "agent-queue": "/agents/atlas?tab=queue",
    "agent-environment": "/agents/atlas?tab=environment",
    workers: "/workers",
    worker: "/workers/build-01",
    "worker-agents": "/workers/build-01?tab=agents",
    "worker-management": "/workers/build-01?tab=management",
    "worker-activity": "/workers/build-01?tab=activity",
    usage: "/usage",
    settings: "/settings",
    notifications: "/settings?tab=notifications",
    members: "/settings?tab=members",
    tokens: "/settings?tab=tokens",
    deadlines: "/settings?tab=deadlines",
    secrets: "/settings?tab=secrets",
    audit: "/settings?tab=audit",
    welcome: "/welcome",
    "sign-in": "/sign-in",
    invitation: link,
  };
}
