// A Belay installation for one test: the real binary, in a temporary folder, with a clean
// environment.
import { expect } from "@playwright/test";
import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { AgentScript } from "./agentScript";
import { ApiClient } from "./api";

const BINARY =
  process.env.BELAY_BINARY ?? join(import.meta.dirname, "../../../../target/debug/belay");

/**
 * The only programs on the PATH besides `belay`, so that no agent CLI on this machine is detected.
 */
const TOOLS = "bash cat env git grep mkdir ps sed seq sh sleep".split(" ");

/**
 * Picks a port below the ephemeral range, so that the port is still free after a server restart.
 */
export async function freePort(): Promise<number> {
  const port = 30_000 + Math.floor(Math.random() * 2700);
  const probe = createServer().listen(port, "127.0.0.1");
  const free = await once(probe, "listening").then(
    () => true,
    () => false,
  );
  await new Promise((resolve) => probe.close(resolve));
  return free ? port : freePort();
}

/**
 * Maps each runtime name to a bash script for the `command` runtime, or to scripts for the ACP
 * agent.
 */
type Runtimes = Record<string, string | AgentScript[]>;

export class Belay {
  readonly folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "belay-console-")));
  port = 0;
  owner!: ApiClient;
  private readonly running = new Map<string, ChildProcess>();
  private readonly env = {
    HOME: this.path("home"),
    PATH: this.path("bin"),
    USER: "tester",
    LANG: "C.UTF-8",
  };

  constructor() {
    for (const name of ["bin", "gates", "home", "logs"]) fs.mkdirSync(this.path(name));
    for (const tool of TOOLS) {
      const found = ["/usr/bin", "/bin"].map((folder) => join(folder, tool)).find(fs.existsSync);
      if (found) fs.symlinkSync(found, this.path("bin", tool));
    }
    fs.symlinkSync(BINARY, this.path("bin/belay"));
  }

  path(...parts: string[]) {
    return join(this.folder, ...parts);
  }

  /** The origin that the browser uses. */
  get origin() {
    return `http://belay.test:${this.port}`;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  async run(program: string, ...args: string[]) {
    return (await promisify(execFile)(program, args, { env: this.env, cwd: this.folder })).stdout;
  }

  /** Starts a `belay` process that runs until it is killed. */
  launch(name: string, ...args: string[]) {
    this.launchProgram(name, BINARY, ...args);
  }

  /** The same for any program. Returns its process id. */
  launchProgram(name: string, program: string, ...args: string[]) {
    const log = fs.openSync(this.path("logs", name), "a");
    this.running.set(
      name,
      spawn(program, args, { env: this.env, cwd: this.folder, stdio: ["ignore", log, log] }),
    );
    fs.closeSync(log);
    return this.running.get(name)!.pid!;
  }

  /**
   * Starts a real OpenID Connect provider and configures the server to use it on its next start.
   */
  async startOidcProvider() {
    this.port ||= await freePort();
    const port = await freePort();
    const log = fs.openSync(this.path("logs/provider"), "a");
    const program = join(import.meta.dirname, "../../../../tests/receivers/identity.js");
    const args = [program, String(port), `${this.origin}/sign-in/oidc`];
    this.running.set(
      "provider",
      spawn(process.execPath, args, { env: this.env, stdio: ["ignore", log, log] }),
    );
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
    this.launch(
      "server",
      command,
      "--data-dir",
      this.path("server"),
      "--listen",
      `127.0.0.1:${this.port}`,
    );
    await expect
      .poll(
        () =>
          fetch(`${this.url}/healthz`).then(
            (response) => response.ok,
            () => false,
          ),
        { intervals: [50] },
      )
      .toBe(true);
    this.owner = new ApiClient(
      this.url,
      fs.readFileSync(this.path("server/owner.token"), "utf8").trim(),
    );
  }

  /**
   * Writes a worker's configuration and returns its folder. In a bash script, `gate NAME` blocks
   * until the test calls `openGate(NAME)`.
   */
  configureWorker(worker: string, runtimes: Runtimes, settings = "slots = 8") {
    const folder = this.path("workers", worker);
    fs.mkdirSync(folder, { recursive: true });
    const tables = Object.entries(runtimes).map(([name, source]) => {
      const file = this.path(`${worker}.${name}`);
      const gates = this.path("gates");
      const isScript = typeof source === "string";
      const gate = `gate() { until [ -e "${gates}/$1" ]; do sleep 0.1; done; }`;
      fs.writeFileSync(file, isScript ? `set -e\n${gate}\n${source}\n` : JSON.stringify(source));
      const command = isScript
        ? ["bash", file]
        : [process.execPath, join(import.meta.dirname, "acp-agent.mjs"), file, gates];
      return `[runtimes.${name}]\nkind = "${isScript ? "command" : "acp"}"\ncommand = ${JSON.stringify(command)}`;
    });
    fs.writeFileSync(
      join(folder, "worker.toml"),
      ["detect = false", settings, ...tables].join("\n"),
    );
    return folder;
  }

  openGate(gate: string) {
    fs.writeFileSync(this.path("gates", gate), "");
  }

  async worker(worker: string, runtimes: Runtimes, settings?: string) {
    const folder = this.configureWorker(worker, runtimes, settings);
    const { token } = await this.owner.call("POST /join-tokens", {});
    await this.run(
      "belay",
      "worker",
      "join",
      this.url,
      token,
      "--name",
      worker,
      "--data-dir",
      folder,
    );
    this.launch(worker, "worker", "run", "--data-dir", folder);
    await expect
      .poll(async () => (await this.owner.call("GET /workers/{worker}", { worker })).status, {
        intervals: [50],
      })
      .toBe("online");
  }

  /** Creates an agent on its own worker, shared with everyone. */
  async agent(name: string, source: Runtimes[string]) {
    await this.worker(`${name}-box`, { scripted: source });
    await this.owner.call("POST /agents", {
      name,
      worker: `${name}-box`,
      runtime: "scripted",
      shared: true,
    });
    await expect
      .poll(async () => (await this.owner.call("GET /agents/{agent}", { agent: name })).lifecycle, {
        intervals: [50],
      })
      .toBe("running");
  }

  /** Creates a bare repository with these files on `main`, and returns its URL. */
  async repository(name: string, files: Record<string, string>) {
    const checkout = this.path(name);
    for (const [path, text] of Object.entries(files)) {
      fs.mkdirSync(dirname(join(checkout, path)), { recursive: true });
      fs.writeFileSync(join(checkout, path), text);
    }
    const git = (...args: string[]) =>
      this.run(
        "git",
        "-C",
        checkout,
        "-c",
        "user.name=Tester",
        "-c",
        "user.email=tester@example.org",
        ...args,
      );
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
    // Supervisors outlive their worker by design, so `belay down` has to stop them.
    const workers = fs.existsSync(this.path("workers")) ? fs.readdirSync(this.path("workers")) : [];
    await Promise.all(
      ["server", ...workers.map((worker) => join("workers", worker))].map((dataDir) =>
        this.run("belay", "down", "--data-dir", this.path(dataDir)),
      ),
    );
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}
