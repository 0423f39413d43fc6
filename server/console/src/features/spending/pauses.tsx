// Pauses: an admin's pause of all agents, and pauses caused by a provider refusing requests.
import { CirclePause, Gauge, KeyRound, Pause, Play } from "lucide-react";
import { mutateAndRefresh, refreshRoute, useApiQuery, useFullList } from "@/api/cache";
import { useIsAdmin } from "@/api/sharedQueries";
import type { ProviderPause, ProviderPausePhase } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, TextField } from "@/ui/form";
import { Status } from "@/ui/indicators";
import { Section } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { Countdown } from "@/ui/time";

const usePause = () => useApiQuery("GET /pause", {}).data;

const pauseDialog = (
  <FormDialog
    title={t("Pause every agent?")}
    description={t(
      "Nothing starts until you resume. Tasks and messages are queued, and no attempts are used up.",
    )}
    submitLabel={t("Pause")}
    onSubmit={({ optional, checked }) =>
      mutateAndRefresh("POST /pause", { reason: optional("reason"), let_finish: checked("finish") })
    }
  >
    <TextField name="reason" label={t("Reason (optional)")} maxLength={500} />
    <Checkbox
      name="finish"
      label={t("Let running work finish")}
      hint={t("Otherwise, running work is stopped and resumes later.")}
    />
  </FormDialog>
);

export function PauseButton() {
  const isAdmin = useIsAdmin();
  const pause = usePause();
  if (!isAdmin || !pause || pause.paused) return null;
  return (
    <Button icon={Pause} onClick={() => openDialog(pauseDialog)}>
      {t("Pause all agents")}
    </Button>
  );
}

/** Shown above every page, so that users can see why no work is running. */
export function PauseBanner() {
  const isAdmin = useIsAdmin();
  const pause = usePause();
  if (!pause?.paused) return null;
  const resume = () => mutateAndRefresh("POST /resume", {}).then(() => refreshRoute("GET /pause"));
  return (
    <div className="flex min-h-10 shrink-0 items-center gap-2 border-b bg-warn/10 py-1 ps-4 pe-3 md:ps-5">
      <CirclePause className="text-warn" />
      <p role="status" className="line-clamp-2 flex-1 wrap-anywhere">
        <span className="font-medium">
          {t("{name} has paused all agents.", { name: pause.by ?? "belay" })}
        </span>{" "}
        <span className="text-soft">{pause.reason}</span>
      </p>
      {isAdmin && (
        <Button icon={Play} onClick={resume}>
          {t("Resume")}
        </Button>
      )}
    </div>
  );
}

const PHASE_LABELS: Record<ProviderPausePhase, string> = {
  paused: t("Paused"),
  ready: t("The next run will retry"),
  probing: t("Retrying now"),
  resuming: t("Resuming"),
};

function ProviderPauseRow({ pause }: { pause: ProviderPause }) {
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
        {!summary.includes(message) && (
          <p className="mt-1 line-clamp-3 font-mono text-xs text-muted">{message}</p>
        )}
      </div>
      <div className="flex items-center gap-3 max-md:w-full max-md:justify-between max-md:ps-7">
        <Status
          tone={phase === "paused" ? "warn" : "accent"}
          label={
            phase === "paused" && until ? (
              <>
                {t("Next retry in")} <Countdown to={until} />
              </>
            ) : (
              PHASE_LABELS[phase]
            )
          }
        />
        {phase === "paused" && (
          <Button
            onClick={() => mutateAndRefresh("POST /provider-pauses/{pause}/retry", { pause: id })}
          >
            {t("Retry now")}
          </Button>
        )}
      </div>
    </li>
  );
}

export function ProviderPauses() {
  const pauses = useFullList("GET /provider-pauses", {}).data ?? [];
  if (pauses.length === 0) return null;
  return (
    <Section
      title={t("Paused by a provider")}
      description={t("The work waits and resumes automatically.")}
    >
      <RowList>
        {pauses.map((pause) => (
          <ProviderPauseRow key={pause.id} pause={pause} />
        ))}
      </RowList>
    </Section>
  );
}
