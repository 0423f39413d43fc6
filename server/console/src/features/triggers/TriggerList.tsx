// The list of webhook triggers.
import { Link } from "@tanstack/react-router";
import { Plus, Webhook } from "lucide-react";
import { useFullList } from "@/api/cache";
import { AutomationCells, LAST_CELL_CLASSES } from "@/features/schedules/automationControls";
import { t } from "@/i18n";
import { triggerLink } from "@/lib/links";
import { Button } from "@/ui/Button";
import { openDialog } from "@/ui/dialog";
import { Chip } from "@/ui/indicators";
import { EmptyState, QueryResult } from "@/ui/states";
import { RelativeTime } from "@/ui/time";
import { SENDER_LABELS, TriggerDialog } from "./TriggerDialog";

export const newTriggerButton = (
  <Button icon={Plus} variant="primary" onClick={() => openDialog(<TriggerDialog />)}>
    {t("New trigger")}
  </Button>
);

export function TriggerList() {
  const empty = (
    <EmptyState icon={Webhook} title={t("No triggers yet")} action={newTriggerButton}>
      {t("Turn a webhook from GitHub or any other service into a task.")}
    </EmptyState>
  );
  return (
    <QueryResult query={useFullList("GET /triggers", {})} empty={empty}>
      {(items) => (
        <div className="overflow-y-auto">
          {items.map((trigger) => (
            <Link key={trigger.name} {...triggerLink(trigger.name)} className="row max-md:h-14!">
              <Webhook className="text-muted" />
              <AutomationCells
                automation={trigger}
                timing={[SENDER_LABELS[trigger.kind], ...trigger.events].join(" · ")}
                summary={trigger.task.title}
              />
              {trigger.trusted && <Chip>{t("Trusted")}</Chip>}
              <span className={LAST_CELL_CLASSES}>
                {trigger.last && <RelativeTime at={trigger.last.at} />}
              </span>
            </Link>
          ))}
        </div>
      )}
    </QueryResult>
  );
}
