// One test's Belay: the real binary in a folder of its own, with a clean environment.
import { expect } from "@playwright/test";
import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Input, Output, Route, Task, TaskState } from "@/api/types";
import type { Play } from "./plays";

const BINARY = process.env.BELAY_BINARY ?? join(import.meta.dirname, "../../../../target/debug/belay");

/** All that the PATH holds besides `belay`, so that no agent CLI of the machine's can be found. */
const TOOLS = "bash cat env git grep mkdir ps sed seq sh sleep".split(" ");

/** Below the ports that the system hands to outgoing connections, so it is still free after a restart. */
async function freePort(): Promise<number> {
  const port = 30_000 + Math.floor(Math.random() * 2700);
  const probe = createServer().listen(port, "127.0.0.1");
  const free = await once(probe, "listening").then(
    () => true,
    () => false,
  );
  await new Promise((closed) => probe.close(closed));
  return free ? port : freePort();
}

export class Api {
  constructor(
    readonly url: string,
    readonly token: string,
  ) {}

  async call<R extends Route>(route: R, input: Input<R>, upload?: string): Promise<Output<R>> {
    const [method, template] = route.split(" ") as [string, string];
    const rest: Record<string, unknown> = { ...input };
    const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
      const value = encodeURIComponent(String(rest[name]));
      delete rest[name];
      return value;
    });
    const json = upload === undefined && method !== "GET" && method !== "DELETE";
    const response = await fetch(`${this.url}/api/v1${path}${json ? "" : `?${new URLSearchParams(rest as never)}`}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, ...(json && { "content-type": "application/json" }) },
      body: json ? JSON.stringify(rest) : upload,
    });
    if (!response.ok) throw new Error(`${route}: ${await response.text()}`);
    return response.json();
  }

  say(conversation: string, body: string) {
    return this.call("POST /conversations/{conversation}/messages", { conversation, body });
  }

  async taskIn({ key }: Pick<Task, "key">, state: TaskState, timeout?: number) {
    await expect
      .poll(async () => (await this.call("GET /tasks/{task}", { task: key })).state, { timeout, intervals: [100, 250] })
      .toBe(state);
  }
}

/** A bash script for the `command` runtime, or plays for the scripted ACP agent. */
type Runtimes = Record<string, string | Play[]>;

export class Belay {
  readonly folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "belay-console-")));
  port = 0;
  owner!: Api;
  private readonly running = new Map<string, ChildProcess>();
  private readonly env = { HOME: this.path("home"), PATH: this.path("bin"), USER: "tester", LANG: "C.UTF-8" };

  constructor() {
    for (const name of ["bin", "gates", "home", "logs"]) fs.mkdirSync(this.path(name));
    for (const tool of TOOLS) {
      const found = ["/usr/bin", "/bin"].map((it) => join(it, tool)).find(fs.existsSync);
      if (found) fs.symlinkSync(found, this.path("bin", tool));
    }
    fs.symlinkSync(BINARY, this.path("bin/belay"));
  }

  path(...parts: string[]) {
    return join(this.folder, ...parts);
  }

  /** For the browser. */
  get origin() {
    return `http://belay.test:${this.port}`;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  async run(program: string, ...words: string[]) {
    return (await promisify(execFile)(program, words, { env: this.env, cwd: this.folder })).stdout;
  }

  /** Starts `belay`, to run until it is killed. */
  launch(name: string, ...words: string[]) {
    const log = fs.openSync(this.path("logs", name), "a");
    this.running.set(name, spawn(BINARY, words, { env: this.env, cwd: this.folder, stdio: ["ignore", log, log] }));
    fs.closeSync(log);
  }

  /** Starts a real OpenID Connect provider, and names it in the settings of the server's next start. */
  async provider() {
    this.port ||= await freePort();
    const [port, log] = [await freePort(), fs.openSync(this.path("logs/provider"), "a")];
    const program = join(import.meta.dirname, "../../../../tests/receivers/identity.js");
    const words = [program, String(port), `${this.origin}/sign-in/oidc`];
    this.running.set("provider", spawn(process.execPath, words, { env: this.env, stdio: ["ignore", log, log] }));
    fs.closeSync(log);
    await expect.poll(() => this.log("provider")).toContain("listening");
    const issuer = `http://127.0.0.1:${port}`;
    const client = `client_id = "belay"\nclient_secret = "dummy-secret"\nname = "Acme ID"`;
    fs.mkdirSync(this.path("server"), { recursive: true });
    fs.writeFileSync(
      this.path("server/server.toml"),
      `public_url = "${this.origin}"\n[oidc]\nissuer = "${issuer}"\n${client}`,
    );
    return issuer;
  }

  log(name: string) {
    return fs.readFileSync(this.path("logs", name), "utf8");
  }

  async kill(name: string) {
    const child = this.running.get(name)!;
    if (child.kill("SIGKILL")) await once(child, "exit");
  }

  async start(command: "server" | "up" = "server") {
    this.port ||= await freePort();
    this.launch("server", command, "--data-dir", this.path("server"), "--listen", `127.0.0.1:${this.port}`);
    await expect
      .poll(
        () =>
          fetch(`${this.url}/healthz`).then(
            (it) => it.ok,
            () => false,
          ),
        { intervals: [50] },
      )
      .toBe(true);
    this.owner = new Api(this.url, fs.readFileSync(this.path("server/owner.token"), "utf8").trim());
  }

  /** Writes a worker's configuration, and returns its folder. In a script, `gate NAME` waits for `open(NAME)`. */
  configure(worker: string, runtimes: Runtimes, settings = "slots = 8") {
    const folder = this.path("workers", worker);
    fs.mkdirSync(folder, { recursive: true });
    const tables = Object.entries(runtimes).map(([name, source]) => {
      const [file, gates] = [this.path(`${worker}.${name}`), this.path("gates")];
      const isScript = typeof source === "string";
      const gate = `gate() { until [ -e "${gates}/$1" ]; do sleep 0.1; done; }`;
      fs.writeFileSync(file, isScript ? `set -e\n${gate}\n${source}\n` : JSON.stringify(source));
      const command = isScript
        ? ["bash", file]
        : [process.execPath, join(import.meta.dirname, "acp-agent.mjs"), file, gates];
      return `[runtimes.${name}]\nkind = "${isScript ? "command" : "acp"}"\ncommand = ${JSON.stringify(command)}`;
    });
    fs.writeFileSync(join(folder, "worker.toml"), ["detect = false", settings, ...tables].join("\n"));
    return folder;
  }

  open(gate: string) {
    fs.writeFileSync(this.path("gates", gate), "");
  }

  async worker(worker: string, runtimes: Runtimes, settings?: string) {
    const folder = this.configure(worker, runtimes, settings);
    const { token } = await this.owner.call("POST /join-tokens", {});
    await this.run("belay", "worker", "join", this.url, token, "--name", worker, "--data-dir", folder);
    this.launch(worker, "worker", "run", "--data-dir", folder);
    await expect
      .poll(async () => (await this.owner.call("GET /workers/{worker}", { worker })).status, { intervals: [50] })
      .toBe("online");
  }

  /** An agent on a worker of its own, shared with everyone. */
  async agent(name: string, source: Runtimes[string]) {
    await this.worker(`${name}-box`, { scripted: source });
    await this.owner.call("POST /agents", { name, worker: `${name}-box`, runtime: "scripted", shared: true });
    await expect
      .poll(async () => (await this.owner.call("GET /agents/{agent}", { agent: name })).lifecycle, { intervals: [50] })
      .toBe("running");
  }

  /** A bare repository with these files on `main`. Returns its URL. */
  async repository(name: string, files: Record<string, string>) {
    const checkout = this.path(name);
    for (const [path, text] of Object.entries(files)) {
      fs.mkdirSync(dirname(join(checkout, path)), { recursive: true });
      fs.writeFileSync(join(checkout, path), text);
    }
    const git = (...words: string[]) =>
      this.run("git", "-C", checkout, "-c", "user.name=Tester", "-c", "user.email=tester@example.org", ...words);
    await git("init", "--initial-branch=main");
    await git("add", ".");
    await git("commit", "--message=Begin");
    await git("clone", "--bare", ".", `${checkout}.git`);
    return `file://${checkout}.git`;
  }

  async close(failed: boolean) {
    for (const name of this.running.keys()) {
      await this.kill(name);
      if (failed) console.log(`---- the end of ${name}'s log ----\n${this.log(name).slice(-3000)}`);
    }
    // Supervisors outlive their worker, by design.
    const workers = fs.existsSync(this.path("workers")) ? fs.readdirSync(this.path("workers")) : [];
    await Promise.all(
      ["server", ...workers.map((it) => join("workers", it))].map((it) =>
        this.run("belay", "down", "--data-dir", this.path(it)),
      ),
    );
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}
