// A list of audit events, newest first.
import { Link } from "@tanstack/react-router";
import { History } from "lucide-react";
import { usePagedList } from "@/api/cache";
import type { EventRecord, Input } from "@/api/types";
import { t } from "@/i18n";
import { formatDateTime } from "@/i18n/format";
import { conversationLink } from "@/lib/links";
import { ActorLabel } from "@/ui/actors";
import { EmptyState, QueryResult } from "@/ui/states";
import { VirtualList } from "@/ui/VirtualList";

const getKey = (event: EventRecord) => event.id!;
const UUID = /^[0-9a-f]{8}-[0-9a-f-]{27}$/;

/**
 * Renders any event from its name and fields, so that no event type can be missing from the trail.
 */
function AuditRow({ event }: { event: EventRecord }) {
  const { id: _, at, actor, type, ...rest } = event;
  const { from, to, task, issue, ...fields } = rest as Record<string, unknown>;
  const description = type.replace(/^(pm|workforce|identity)\./, "").replace(/[._]/g, " ");
  const details = Object.values(fields).filter(
    (value) => typeof value === "string" && !UUID.test(value),
  );
  if (to) details.push([from, to].filter(Boolean).join(" → "));
  const key = (task ?? issue) as string | null | undefined;
  return (
    <div className="row hover:bg-transparent! max-md:h-15! max-md:flex-wrap max-md:content-center max-md:gap-y-0.5!">
      <ActorLabel
        name={actor ?? "belay"}
        className="w-32 shrink-0 text-soft max-md:w-auto max-md:text-xs"
      />
      <span
        className="min-w-0 flex-1 truncate first-letter:uppercase max-md:-order-1 max-md:basis-full"
        title={type}
      >
        <span className="me-2 font-medium">{description}</span>
        {key && (
          <Link {...conversationLink(key)} className="link me-2">
            {key}
          </Link>
        )}
        <span className="text-muted">{details.join(" · ")}</span>
      </span>
      <time dateTime={at} className="shrink-0 text-xs text-muted tabular-nums">
        {formatDateTime(at)}
      </time>
    </div>
  );
}

export function AuditTrail({ filter }: { filter: Input<"GET /audit"> }) {
  const events = usePagedList("GET /audit", filter);
  return (
    <QueryResult query={events} empty={<EmptyState icon={History} title={t("No history yet")} />}>
      {(items) => (
        <VirtualList
          label={t("Audit trail")}
          items={items}
          getKey={getKey}
          rowHeight={40}
          onNearEnd={events.loadMore}
        >
          {(event) => <AuditRow event={event} />}
        </VirtualList>
      )}
    </QueryResult>
  );
}
