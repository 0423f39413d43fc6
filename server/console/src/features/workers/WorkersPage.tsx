import { Link } from "@tanstack/react-router";
import { Server } from "lucide-react";
import { useWorkers } from "@/api/directory";
import type { Worker, WorkerStatus } from "@/api/types";
import { t } from "@/i18n";
import { workerPlace } from "@/lib/places";
import { Header } from "@/ui/layout";
import { Chip, Meter, Status, type StatusLook } from "@/ui/marks";
import { Empty, Loaded } from "@/ui/states";
import { AddWorkerButton } from "./AddWorker";

const STATUSES: Record<WorkerStatus, StatusLook> = {
  online: { label: t("Online"), tone: "good" },
  offline: { label: t("Offline"), tone: "warn" },
  revoked: { label: t("Revoked"), tone: "muted" },
};

export function WorkerState({ worker: { status, draining, slots_used } }: { worker: Worker }) {
  if (draining && status === "online")
    return <Status tone="warn" label={slots_used > 0 ? t("Draining") : t("Drained")} />;
  return <Status {...STATUSES[status]} />;
}

export function Slots({ worker: { slots, slots_used } }: { worker: Worker }) {
  return (
    <span className="flex items-center gap-2.5">
      <Meter share={slots_used / Math.max(1, slots)} className="w-16" />
      {t("{n} of {most} slots in use", { n: slots_used, most: slots })}
    </span>
  );
}

function Tile({ worker }: { worker: Worker }) {
  return (
    <Link {...workerPlace(worker.name)} className="card flex flex-col gap-3 p-4 hover:border-edge">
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
        <Slots worker={worker} />
      </span>
    </Link>
  );
}

export function WorkersPage() {
  const empty = (
    <Empty icon={Server} title={t("No workers yet")} action={<AddWorkerButton />}>
      {t("A worker is a machine of yours where agents run, with the logins and tools that are already there.")}
    </Empty>
  );
  return (
    <>
      <Header title={t("Workers")}>
        <AddWorkerButton />
      </Header>
      <Loaded query={useWorkers()} empty={empty}>
        {(workers) => (
          <div className="grid grid-cols-[repeat(auto-fill,minmax(18rem,1fr))] gap-3 overflow-y-auto p-4 md:p-5">
            {workers.map((worker) => (
              <Tile key={worker.id} worker={worker} />
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}
