// The activity log of a task or an agent: tool calls and output.
import { Activity as Pulse } from "lucide-react";
import { useMemo, useState } from "react";
import { useFeed } from "@/api/feed";
import type { Activity } from "@/api/types";
import { t } from "@/i18n";
import { EmptyState, QueryResult } from "@/ui/states";
import { VirtualLog } from "@/ui/VirtualLog";
import { EntryRow, GroupRow } from "./ActivityRow";
import { toRows, type ActivityRow } from "./rows";

const FEED_OPTIONS = { position: (entry: Activity) => entry.id, pageSize: 300 };
const getKey = (row: ActivityRow) => row.id;

function useIdSet() {
  const [ids, setIds] = useState<ReadonlySet<number>>(new Set());
  const update = (changedIds: number[], present: boolean) => {
    const next = new Set(ids);
    for (const id of changedIds) {
      if (present) next.add(id);
      else next.delete(id);
    }
    setIds(next);
  };
  return [ids, update] as const;
}

export function ActivityLog({
  source,
  working,
}: {
  source: { task: string } | { agent: string };
  working: boolean;
}) {
  const feed = useFeed(
    "task" in source ? "GET /tasks/{task}/activity" : "GET /agents/{agent}/activity",
    source,
    FEED_OPTIONS,
  );
  const [expandedGroups, setExpandedGroups] = useIdSet();
  const [expandedEntries, setExpandedEntries] = useIdSet();
  const rows = useMemo(() => toRows(feed.data ?? [], expandedGroups), [feed.data, expandedGroups]);
  const liveRun = working ? feed.data?.at(-1)?.run : undefined;

  const empty = (
    <EmptyState icon={Pulse} title={t("No activity yet")}>
      {t("Every command, edit and line of output appears here as it happens.")}
    </EmptyState>
  );
  return (
    <QueryResult query={feed} empty={empty}>
      {() => (
        <VirtualLog
          label={t("Activity")}
          items={rows}
          getKey={getKey}
          rowHeight={24}
          older={feed.older}
          header={<div className="h-3" />}
        >
          {(row) =>
            row.type === "group" ? (
              <GroupRow
                group={row}
                onToggle={() =>
                  setExpandedGroups(
                    row.calls.map((call) => call.id),
                    !row.open,
                  )
                }
              />
            ) : (
              <EntryRow
                row={row}
                live={row.entry.run === liveRun}
                open={expandedEntries.has(row.id)}
                onToggle={() => setExpandedEntries([row.id], !expandedEntries.has(row.id))}
              />
            )
          }
        </VirtualLog>
      )}
    </QueryResult>
  );
}
