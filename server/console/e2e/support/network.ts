// Puts nginx in front of a server, and a worker in a network namespace of its own.
import { expect } from "@playwright/test";
import * as fs from "node:fs";
import { join } from "node:path";
import { freePort, type Belay } from "./belay";

/** Starts the shipped example, with the server's own certificate. Returns its origin. */
export async function startNginx(belay: Belay) {
  const port = await freePort();
  const site = fs
    .readFileSync(join(import.meta.dirname, "../../../../packaging/nginx.conf"), "utf8")
    .replace(
      "listen 443",
      `listen unix:${belay.path("nginx.socket")} ssl http2; listen 127.0.0.1:${port}`,
    )
    .replaceAll("127.0.0.1:7420", `127.0.0.1:${belay.port}`)
    .replace("/etc/ssl/belay/fullchain.pem", belay.path("server/tls.crt"))
    .replace("/etc/ssl/belay/privkey.pem", belay.path("server/tls.key"));
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    .map((kind) => `${kind}_temp_path ${kind};`)
    .join(" ");
  fs.writeFileSync(
    belay.path("nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${paths} ${site} }`,
  );
  const args = ["-p", belay.folder, "-c", "nginx.conf", "-e", "stderr"];
  belay.launchProgram("nginx", "/usr/sbin/nginx", ...args);
  await expect.poll(() => fs.existsSync(belay.path("nginx.pid"))).toBe(true);
  return `https://belay.test:${port}`;
}

/** Runs inside the namespace, and passes connections to its port 443 on to nginx. */
const RELAY = `
  const { connect, createServer } = require("net");
  const { pipeline } = require("stream");
  require("child_process").execSync("/usr/sbin/ip link set lo up");
  createServer({ noDelay: true }, (near) => pipeline(near, connect("nginx.socket"), near, () => {}))
    .listen(443, "127.0.0.1", () => console.log("listening"));
`;

/**
 * Starts a configured worker that nothing can connect to, and that reaches only nginx. It needs
 * root.
 */
export async function startRemoteWorker(belay: Belay, worker: string, folder: string) {
  const pid = belay.launchProgram(
    "relay",
    "/usr/bin/unshare",
    "--net",
    process.execPath,
    "-e",
    RELAY,
  );
  await expect.poll(() => belay.log("relay")).toContain("listening");
  const inside = [`--net=/proc/${pid}/ns/net`, "belay", "worker"];
  const { token } = await belay.owner.call("POST /join-tokens", {});
  const enroll = ["join", "https://127.0.0.1", token, "--name", worker];
  await belay.run("/usr/bin/nsenter", ...inside, ...enroll, "--data-dir", folder);
  belay.launchProgram(worker, "/usr/bin/nsenter", ...inside, "run", "--data-dir", folder);
  await expect
    .poll(async () => (await belay.owner.call("GET /workers/{worker}", { worker })).status)
    .toBe("online");
}
