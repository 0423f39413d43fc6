// The past executions of a schedule or a trigger.
import { Link } from "@tanstack/react-router";
import type { PagedList } from "@/api/cache";
import type { Firing, FiringOutcome } from "@/api/types";
import { t } from "@/i18n";
import { formatDateTime } from "@/i18n/format";
import { taskLink } from "@/lib/links";
import { Button } from "@/ui/Button";
import { Status, type StatusStyle } from "@/ui/indicators";
import { Section } from "@/ui/layout";
import { RowList } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";

const OUTCOME_STYLES: Record<FiringOutcome, StatusStyle> = {
  done: { label: t("Ran"), tone: "good" },
  skipped: { label: t("Skipped"), tone: "muted" },
  failed: { label: t("Failed"), tone: "bad" },
};

export function ExecutionHistory({ executions }: { executions: PagedList<Firing> }) {
  return (
    <Section title={t("History")}>
      <QueryResult query={executions}>
        {(items) => (
          <RowList emptyText={t("No history yet")}>
            {items.map(({ id, at, outcome, detail, tasks }) => (
              <li key={id} className="max-md:flex-wrap max-md:gap-y-0!">
                <time
                  dateTime={at}
                  className="shrink-0 text-muted tabular-nums max-md:flex-1 md:w-48"
                >
                  {formatDateTime(at)}
                </time>
                <span className="flex min-w-0 flex-wrap gap-x-2 wrap-anywhere text-soft max-md:order-last max-md:w-full md:flex-1">
                  {tasks.map((key) => (
                    <Link key={key} {...taskLink(key)} className="link">
                      {key}
                    </Link>
                  ))}
                  {detail}
                </span>
                <Status {...OUTCOME_STYLES[outcome]} />
              </li>
            ))}
          </RowList>
        )}
      </QueryResult>
      {executions.loadMore && (
        <Button className="self-center" onClick={executions.loadMore}>
          {t("Show more")}
        </Button>
      )}
    </Section>
  );
}
