// Work that is held back: by an admin's switch, or by a provider that refused it.
import { CirclePause, Gauge, KeyRound, Pause, Play } from "lucide-react";
import { change, refresh, useAll, useRead } from "@/api/cache";
import { useIsAdmin } from "@/api/directory";
import type { ProviderPause, ProviderPausePhase } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, TextField } from "@/ui/form";
import { Section } from "@/ui/layout";
import { Countdown, Status } from "@/ui/marks";
import { Rows } from "@/ui/rows";

const usePause = () => useRead("GET /pause", {}).data;

const askToPause = (
  <FormDialog
    title={t("Pause every agent?")}
    description={t("Nothing starts until you resume. Tasks and messages queue, and no attempt is lost.")}
    action={t("Pause")}
    onSubmit={({ optional, checked }) =>
      change("POST /pause", { reason: optional("reason"), let_finish: checked("finish") })
    }
  >
    <TextField name="reason" label={t("Why? (optional)")} maxLength={500} />
    <Checkbox
      name="finish"
      label={t("Let running work finish")}
      hint={t("Otherwise it is stopped, and resumes later.")}
    />
  </FormDialog>
);

export function PauseButton() {
  const [admin, pause] = [useIsAdmin(), usePause()];
  if (!admin || !pause || pause.paused) return null;
  return (
    <Button icon={Pause} onClick={() => openDialog(askToPause)}>
      {t("Pause all agents")}
    </Button>
  );
}

/** Stands above every page, so that nobody wonders why nothing moves. */
export function PauseBanner() {
  const [admin, pause] = [useIsAdmin(), usePause()];
  if (!pause?.paused) return null;
  const resume = () => change("POST /resume", {}).then(() => refresh("GET /pause"));
  return (
    <div className="flex min-h-10 shrink-0 items-center gap-2 border-b bg-warn/10 py-1 ps-4 pe-3 md:ps-5">
      <CirclePause className="text-warn" />
      <p role="status" className="line-clamp-2 flex-1 wrap-anywhere">
        <span className="font-medium">{t("{name} has paused all agents.", { name: pause.by ?? "belay" })}</span>{" "}
        <span className="text-soft">{pause.reason}</span>
      </p>
      {admin && (
        <Button icon={Play} onClick={resume}>
          {t("Resume")}
        </Button>
      )}
    </div>
  );
}

const PHASES: Record<ProviderPausePhase, string> = {
  paused: t("Paused"),
  ready: t("The next run tries it"),
  probing: t("Trying it now"),
  resuming: t("Resuming"),
};

function Row({ pause }: { pause: ProviderPause }) {
  const { id, cause, phase, account, worker, runtime, agents, until, summary, message } = pause;
  const Icon = cause === "login" ? KeyRound : Gauge;
  return (
    <li className="flex-wrap items-start! py-3!">
      <Icon className="mt-0.5 text-warn" />
      <div className="min-w-48 flex-1 wrap-anywhere">
        <p className="font-medium">
          {account ?? t("{runtime} on {worker}", { runtime, worker })}
          <span className="ms-2 font-normal text-muted">{agents.join(", ")}</span>
        </p>
        <p className="text-soft">{summary}</p>
        {!summary.includes(message) && <p className="mt-1 line-clamp-3 font-mono text-xs text-muted">{message}</p>}
      </div>
      <div className="flex items-center gap-3 max-md:w-full max-md:justify-between max-md:ps-7">
        <Status
          tone={phase === "paused" ? "warn" : "accent"}
          label={
            phase === "paused" && until ? (
              <>
                {t("Next try in")} <Countdown to={until} />
              </>
            ) : (
              PHASES[phase]
            )
          }
        />
        {phase === "paused" && (
          <Button onClick={() => change("POST /provider-pauses/{pause}/retry", { pause: id })}>{t("Try now")}</Button>
        )}
      </div>
    </li>
  );
}

export function ProviderPauses() {
  const pauses = useAll("GET /provider-pauses", {}).data ?? [];
  if (pauses.length === 0) return null;
  return (
    <Section title={t("Paused by a provider")} description={t("The work waits, and resumes by itself.")}>
      <Rows>
        {pauses.map((pause) => (
          <Row key={pause.id} pause={pause} />
        ))}
      </Rows>
    </Section>
  );
}
