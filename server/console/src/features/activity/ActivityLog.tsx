// What agents did and printed, for a task or for an agent.
import { Activity as Pulse } from "lucide-react";
import { useMemo, useState } from "react";
import { useFeed } from "@/api/feed";
import type { Activity } from "@/api/types";
import { t } from "@/i18n";
import { Log } from "@/ui/Log";
import { Empty, Loaded } from "@/ui/states";
import { EntryRow, FoldRow } from "./ActivityRow";
import { toRows, type Row } from "./rows";

const SHAPE = { position: (entry: Activity) => entry.id, pageSize: 300 };
const keyOf = (row: Row) => row.id;

function useIds() {
  const [ids, setIds] = useState<ReadonlySet<number>>(new Set());
  const set = (some: number[], present: boolean) => {
    const next = new Set(ids);
    for (const id of some) next[present ? "add" : "delete"](id);
    setIds(next);
  };
  return [ids, set] as const;
}

export function ActivityLog({ of, working }: { of: { task: string } | { agent: string }; working: boolean }) {
  const feed = useFeed("task" in of ? "GET /tasks/{task}/activity" : "GET /agents/{agent}/activity", of, SHAPE);
  const [unfolded, setUnfolded] = useIds();
  const [expanded, setExpanded] = useIds();
  const rows = useMemo(() => toRows(feed.data ?? [], unfolded), [feed.data, unfolded]);
  const liveRun = working ? feed.data?.at(-1)?.run : undefined;

  const empty = (
    <Empty icon={Pulse} title={t("No activity yet")}>
      {t("Every command, edit and line of output appears here as it happens.")}
    </Empty>
  );
  return (
    <Loaded query={feed} empty={empty}>
      {() => (
        <Log
          label={t("Activity")}
          items={rows}
          keyOf={keyOf}
          rowHeight={24}
          older={feed.older}
          head={<div className="h-3" />}
        >
          {(row) =>
            row.type === "fold" ? (
              <FoldRow
                fold={row}
                toggle={() =>
                  setUnfolded(
                    row.calls.map((it) => it.id),
                    !row.open,
                  )
                }
              />
            ) : (
              <EntryRow
                row={row}
                live={row.entry.run === liveRun}
                open={expanded.has(row.id)}
                toggle={() => setExpanded([row.id], !expanded.has(row.id))}
              />
            )
          }
        </Log>
      )}
    </Loaded>
  );
}
