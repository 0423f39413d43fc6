// The dialog for enrolling a worker: a command to copy, and a status line that shows when it
// connects.
import { CircleCheck, LoaderCircle, Plus } from "lucide-react";
import { callApi, mutateWithRetry } from "@/api/client";
import { useMe, useWorkers } from "@/api/sharedQueries";
import type { JoinToken } from "@/api/types";
import { t } from "@/i18n";
import { formatTime } from "@/i18n/format";
import { Button } from "@/ui/Button";
import { CodeBlock } from "@/ui/CodeBlock";
import { closeDialog, Dialog, openDialog } from "@/ui/dialog";

function AddWorkerDialog({ token, existingIds }: { token: JoinToken; existingIds: string[] }) {
  const me = useMe().name;
  const enrolled = useWorkers().data?.find(
    (worker) => worker.owner === me && !existingIds.includes(worker.id),
  );
  return (
    <Dialog wide title={t("Add worker")}>
      <div className="flex flex-col gap-4">
        {token.ways.map((way) => (
          <div key={way.kind} className="flex flex-col gap-1.5">
            <p lang="en" className="text-muted">
              {way.text}
            </p>
            <CodeBlock wrap text={way.command} />
          </div>
        ))}
        <div className="flex items-center gap-3 border-t pt-4">
          <p role="status" className="flex flex-1 gap-2">
            {enrolled?.status === "online" ? (
              <>
                <CircleCheck className="mt-0.5 text-good" />
                <span className="font-medium text-good">
                  {t("{name} is connected", { name: enrolled.name })}
                </span>
              </>
            ) : (
              <>
                <LoaderCircle className="mt-0.5 animate-spin text-muted" />
                <span className="text-muted">
                  {enrolled
                    ? t("{name} is enrolled but not running yet.", { name: enrolled.name })
                    : t(
                        "Waiting for the worker to connect. The command can be used once, until {time}.",
                        {
                          time: formatTime(token.expires_at),
                        },
                      )}
                </span>
              </>
            )}
          </p>
          <Button variant={enrolled ? "primary" : "plain"} onClick={closeDialog}>
            {t("Done")}
          </Button>
        </div>
      </div>
    </Dialog>
  );
}

export async function openAddWorkerDialog() {
  const [token, workers] = await Promise.all([
    mutateWithRetry("POST /join-tokens", { reached_at: location.origin }),
    callApi("GET /workers", { limit: 1000 }),
  ]);
  openDialog(
    <AddWorkerDialog token={token} existingIds={workers.items.map((worker) => worker.id)} />,
  );
}

export function AddWorkerButton() {
  return (
    <Button icon={Plus} variant="primary" onClick={openAddWorkerDialog}>
      {t("Add worker")}
    </Button>
  );
}
