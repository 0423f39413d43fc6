// A shell in a task's folder.
import { SquareTerminal, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { Task } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { InlineCodeText } from "@/ui/InlineCodeText";
import { openEmulator } from "./emulator";
import { TerminalSession, type TerminalStatus } from "./TerminalSession";

export function TerminalView({ task: { id, key, worker, folder } }: { task: Task }) {
  const container = useRef<HTMLDivElement>(null);
  const session = useRef<TerminalSession>(null);
  const [status, setStatus] = useState<TerminalStatus>({ state: "connecting" });

  useEffect(() => {
    const { terminal, dispose } = openEmulator(container.current!);
    const started = new TerminalSession({ id, key }, terminal, setStatus);
    session.current = started;
    void started.start();
    return () => {
      started.dispose();
      dispose();
    };
  }, [id, key]);

  return (
    <section aria-label={t("Terminal")} className="flex min-h-0 flex-1 flex-col">
      <div className="flex min-h-11 shrink-0 items-center gap-3 border-b px-3 py-1.5 md:px-4">
        <p role="status" className="min-w-0 flex-1 wrap-anywhere text-soft">
          {status.state === "connecting" && t("Connecting to the shell…")}
          {status.state === "closed" && <InlineCodeText text={status.reason} />}
          {status.state === "open" && (
            <bdi className="block truncate font-mono text-xs">
              {worker}:{folder}
            </bdi>
          )}
        </p>
        {status.state === "open" && (
          <Button icon={X} onClick={() => session.current?.close()}>
            {t("End the shell")}
          </Button>
        )}
        {status.state === "closed" && (
          <Button icon={SquareTerminal} onClick={() => void session.current?.start()}>
            {t("Open a shell")}
          </Button>
        )}
      </div>
      <div className="relative min-h-0 flex-1 bg-sunken">
        <div
          ref={container}
          className="absolute inset-2 overflow-hidden bg-sunken font-mono text-ink"
        />
      </div>
    </section>
  );
}
