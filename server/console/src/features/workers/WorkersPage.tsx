// The list of workers.
import { Link } from "@tanstack/react-router";
import { Server } from "lucide-react";
import { useWorkers } from "@/api/sharedQueries";
import type { Worker, WorkerStatus } from "@/api/types";
import { t } from "@/i18n";
import { workerLink } from "@/lib/links";
import { Chip, Meter, Status, type StatusStyle } from "@/ui/indicators";
import { PageHeader } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";
import { AddWorkerButton } from "./AddWorkerDialog";

const WORKER_STATUS_STYLES: Record<WorkerStatus, StatusStyle> = {
  online: { label: t("Online"), tone: "good" },
  offline: { label: t("Offline"), tone: "warn" },
  revoked: { label: t("Revoked"), tone: "muted" },
};

export function WorkerState({ worker: { status, draining, slots_used } }: { worker: Worker }) {
  if (draining && status === "online") {
    return <Status tone="warn" label={slots_used > 0 ? t("Draining") : t("Drained")} />;
  }
  return <Status {...WORKER_STATUS_STYLES[status]} />;
}

export function SlotUsage({ worker: { slots, slots_used } }: { worker: Worker }) {
  return (
    <span className="flex items-center gap-2.5">
      <Meter fraction={slots_used / Math.max(1, slots)} className="w-16" />
      {t("{n} of {total} slots in use", { n: slots_used, total: slots })}
    </span>
  );
}

function WorkerTile({ worker }: { worker: Worker }) {
  return (
    <Link {...workerLink(worker.name)} className="card flex flex-col gap-3 p-4 hover:border-edge">
      <span>
        <span className="flex items-center gap-2">
          <Server className="text-muted" />
          <span className="flex-1 truncate text-base font-medium">{worker.name}</span>
          <WorkerState worker={worker} />
        </span>
        <span className="block truncate ps-6 text-xs text-muted">
          {[worker.platform, worker.owner].filter(Boolean).join(" · ")}
        </span>
      </span>
      <span className="flex h-5 flex-wrap gap-1 overflow-hidden">
        {worker.runtimes.map(({ name }) => (
          <Chip key={name}>{name}</Chip>
        ))}
      </span>
      <span className="text-xs text-muted">
        <SlotUsage worker={worker} />
      </span>
    </Link>
  );
}

export function WorkersPage() {
  const empty = (
    <EmptyState icon={Server} title={t("No workers yet")} action={<AddWorkerButton />}>
      {t("A worker is a machine where agents run, using the logins and tools installed on it.")}
    </EmptyState>
  );
  return (
    <>
      <PageHeader title={t("Workers")}>
        <AddWorkerButton />
      </PageHeader>
      <QueryResult query={useWorkers()} empty={empty}>
        {(workers) => (
          <div className="grid grid-cols-[repeat(auto-fill,minmax(18rem,1fr))] gap-3 overflow-y-auto p-4 md:p-5">
            {workers.map((worker) => (
              <WorkerTile key={worker.id} worker={worker} />
            ))}
          </div>
        )}
      </QueryResult>
    </>
  );
}
