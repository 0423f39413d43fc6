// Connects a terminal emulator to a shell in a task's folder. The server keeps the shell while no
// page shows it, so only the tunnel's id has to survive a reload.
import type { Terminal } from "@xterm/xterm";
import { callApi, sleep } from "@/api/client";
import type { Code } from "@/api/types";
import { t } from "@/i18n";
import { privateStorage } from "@/lib/storage";

export type TerminalStatus = { state: "connecting" | "open" } | { state: "closed"; reason: string };

/** The server's last message on a socket. */
type Notice =
  | { type: "end"; exit_code: number; detail: string | null }
  | { type: "error"; code: Code; detail: string };

const REPLAY_CHANNEL = 0;
const MAX_INPUT_MESSAGE_BYTES = 64 * 1024;
/** The server is asked to pause while more output than this waits to be drawn. */
const MAX_UNDRAWN_BYTES = 512 * 1024;
const MAX_RECONNECTS = 5;
const RECONNECT_DELAY_MS = 2000;

const isGone = (notice?: Notice) => notice?.type === "error" && notice.code === "not_found";

function describe(notice?: Notice) {
  if (!notice) return t("The connection was lost. A proxy in front of Belay must pass WebSockets.");
  if (isGone(notice)) return t("The shell has ended.");
  if (notice.type === "error") return notice.detail;
  return notice.detail ?? t("The shell exited with code {code}.", { code: notice.exit_code });
}

export class TerminalSession {
  private socket?: WebSocket;
  private isDisposed = false;
  private isClosing = false;
  /** Replayed output may hold queries, which the emulator must not answer a second time. */
  private isReplaying = false;
  private undrawnBytes = 0;
  private isPaused = false;
  private readonly storageKey: string;

  constructor(
    private readonly task: { id: string; key: string },
    private readonly terminal: Terminal,
    private readonly onStatus: (status: TerminalStatus) => void,
  ) {
    this.storageKey = `terminal.${task.id}`;
    terminal.onData((text) => this.sendInput(new TextEncoder().encode(text)));
    terminal.onBinary((text) =>
      this.sendInput(Uint8Array.from(text, (byte) => byte.charCodeAt(0))),
    );
    terminal.onResize(() => this.sendSize());
  }

  /** Resumes the task's shell, or opens a new one. */
  async start() {
    this.isClosing = false;
    this.onStatus({ state: "connecting" });
    let reason;
    try {
      const saved = privateStorage.get<string>(this.storageKey);
      let outcome = saved ? await this.follow(saved) : undefined;
      if (!this.isDisposed && (!outcome || (isGone(outcome.notice) && !outcome.wasUsed))) {
        outcome = await this.follow(await this.openTunnel());
      }
      reason = describe(outcome?.notice);
    } catch (error) {
      reason = (error as Error).message;
    }
    if (this.isDisposed) return;
    this.onStatus({ state: "closed", reason: this.isClosing ? t("The shell has ended.") : reason });
  }

  /** Ends the shell. */
  close() {
    this.isClosing = true;
    this.send(JSON.stringify({ type: "close" }));
  }

  /** Leaves the shell running. */
  dispose() {
    this.isDisposed = true;
    this.socket?.close();
  }

  private async openTunnel() {
    const { id } = await callApi("POST /tasks/{task}/tunnels", {
      task: this.task.key,
      terminal: { columns: this.terminal.cols, rows: this.terminal.rows },
      resumable: true,
    });
    privateStorage.set(this.storageKey, id);
    return id;
  }

  /** Shows a tunnel until it ends, and reconnects if the network fails. */
  private async follow(id: string) {
    let wasUsed = false;
    for (let failures = 0; failures < MAX_RECONNECTS && !this.isDisposed; failures++) {
      const { notice, hadOutput } = await this.connect(id);
      wasUsed ||= hadOutput;
      if (notice) return { notice, wasUsed };
      if (hadOutput) failures = 0;
      if (!this.isDisposed) this.onStatus({ state: "connecting" });
      await sleep(RECONNECT_DELAY_MS);
    }
    return { notice: undefined, wasUsed };
  }

  private connect(id: string) {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/api/v1/tunnels/${id}`);
    socket.binaryType = "arraybuffer";
    this.socket = socket;
    this.isPaused = false;
    let notice: Notice | undefined;
    let hadOutput = false;
    socket.onopen = () => {
      this.sendSize();
      this.onStatus({ state: "open" });
      this.terminal.focus();
    };
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data === "string") {
        notice = JSON.parse(data);
        return;
      }
      if (!hadOutput) this.terminal.reset();
      hadOutput = true;
      const bytes = new Uint8Array(data);
      if (bytes[0] === REPLAY_CHANNEL) this.replay(bytes.subarray(1));
      else this.draw(bytes.subarray(1));
    };
    return new Promise<{ notice?: Notice; hadOutput: boolean }>((resolve) => {
      socket.onclose = () => resolve({ notice, hadOutput });
    });
  }

  private replay(bytes: Uint8Array) {
    this.isReplaying = true;
    this.terminal.write(bytes, () => {
      this.isReplaying = false;
      // A full-screen program draws itself again only if the size changes.
      this.sendSize(this.terminal.rows + 1);
      setTimeout(() => this.sendSize(), 100);
    });
  }

  private draw(bytes: Uint8Array) {
    this.countUndrawn(bytes.length);
    this.terminal.write(bytes, () => this.countUndrawn(-bytes.length));
  }

  private countUndrawn(change: number) {
    this.undrawnBytes += change;
    const shouldPause = this.undrawnBytes > (this.isPaused ? 0 : MAX_UNDRAWN_BYTES);
    if (shouldPause === this.isPaused) return;
    this.isPaused = shouldPause;
    this.send(JSON.stringify({ type: shouldPause ? "pause" : "resume" }));
  }

  private sendInput(bytes: Uint8Array<ArrayBuffer>) {
    if (this.isReplaying) return;
    for (let start = 0; start < bytes.length; start += MAX_INPUT_MESSAGE_BYTES) {
      this.send(bytes.subarray(start, start + MAX_INPUT_MESSAGE_BYTES));
    }
  }

  private sendSize(rows = this.terminal.rows) {
    this.send(JSON.stringify({ type: "resize", columns: this.terminal.cols, rows }));
  }

  private send(message: string | Uint8Array<ArrayBuffer>) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(message);
  }
}
