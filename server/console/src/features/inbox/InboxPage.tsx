// The Inbox: items that need the current user. An item opens beside the list and is resolved there.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { Inbox } from "lucide-react";
import { useEffect, useState } from "react";
import { useInboxItems } from "@/api/sharedQueries";
import type { Attention } from "@/api/types";
import { t } from "@/i18n";
import { canBeShortcut, useIsPhone } from "@/lib/browser";
import { useSearchParams } from "@/lib/useSearchParams";
import { ShortcutKey, TONE_CLASSES } from "@/ui/indicators";
import { PageHeader } from "@/ui/layout";
import { EmptyState, QueryResult } from "@/ui/states";
import { RelativeTime } from "@/ui/time";
import { VirtualList } from "@/ui/VirtualList";
import { InboxItem } from "./InboxItem";
import { inboxItemStyle } from "./labels";

const getKey = (item: Attention) => item.id;

function InboxRow({ item, open }: { item: Attention; open: boolean }) {
  const { label, icon: Icon, tone } = inboxItemStyle(item);
  return (
    <div className="px-1.5 pt-1">
      <Link
        to="/inbox"
        search={{ item: item.id } as never}
        className={clsx("flex gap-3 rounded-lg px-3 py-2.5", open ? "bg-active" : "hover:bg-hover")}
      >
        <Icon className={clsx("mt-0.5", TONE_CLASSES[tone])} />
        <span className="min-w-0 flex-1">
          <span className="flex items-baseline gap-2">
            <span className="shrink-0 font-medium">{label}</span>
            <span className="flex-1 truncate text-muted">
              {[item.task, item.agent].filter(Boolean).join(" · ")}
            </span>
            <RelativeTime at={item.opened_at} className="text-xs" />
          </span>
          <span className="line-clamp-2 wrap-anywhere text-soft">{item.summary}</span>
        </span>
      </Link>
    </div>
  );
}

export function InboxPage() {
  const query = useInboxItems();
  const items = query.data ?? [];
  const isPhone = useIsPhone();
  const [{ item: id }, setParams] = useSearchParams<"item">();

  // A resolved item leaves the list, but stays open so that the user can see the outcome.
  const listedItem = items.find((item) => item.id === id);
  const [lastOpened, setLastOpened] = useState<{ item: Attention; index: number }>();
  if (listedItem && listedItem !== lastOpened?.item) {
    setLastOpened({ item: listedItem, index: items.indexOf(listedItem) });
  }
  const openItem = listedItem ?? (lastOpened?.item.id === id ? lastOpened?.item : undefined);

  let index = -1;
  if (listedItem) index = items.indexOf(listedItem);
  // A resolved item counts as lying between its former neighbors.
  else if (openItem) index = lastOpened!.index - 0.5;
  const previous = items[Math.ceil(index - 1)];
  const next = items[Math.floor(index + 1)];
  useEffect(() => {
    const handleKeyDown = (event: KeyboardEvent) => {
      const target = canBeShortcut(event) && { j: next, k: previous }[event.key];
      if (target) setParams({ item: target.id });
    };
    addEventListener("keydown", handleKeyDown);
    return () => removeEventListener("keydown", handleKeyDown);
  });

  const emptyState = (
    <EmptyState icon={Inbox} title={t("Your Inbox is empty")}>
      {t("Questions, results to review, blocked tasks and mentions arrive here.")}
    </EmptyState>
  );
  const nextToOpen = next ?? previous;
  return (
    <div className="flex min-h-0 flex-1">
      {!(isPhone && openItem) && (
        <div
          className={clsx(
            "flex flex-col",
            !isPhone && (openItem || items.length > 0)
              ? "w-72 shrink-0 border-e xl:w-88"
              : "flex-1",
          )}
        >
          <PageHeader title={t("Inbox")} detail={items.length > 0 && items.length} />
          <QueryResult query={query} empty={emptyState}>
            {() => (
              <VirtualList label={t("Inbox")} items={items} getKey={getKey} rowHeight={76}>
                {(item) => <InboxRow item={item} open={item === listedItem} />}
              </VirtualList>
            )}
          </QueryResult>
        </div>
      )}
      {openItem ? (
        <InboxItem
          key={openItem.id}
          item={openItem}
          title={inboxItemStyle(openItem).label}
          resolved={!listedItem}
          onNext={nextToOpen && (() => setParams({ item: nextToOpen.id }))}
        />
      ) : (
        !isPhone &&
        items.length > 0 && (
          <EmptyState
            icon={Inbox}
            title={t("{n} item needs attention|{n} items need attention", { n: items.length })}
            action={
              <span className="flex items-center gap-1.5 text-xs text-muted">
                <ShortcutKey>J</ShortcutKey>
                <ShortcutKey>K</ShortcutKey>
                {t("move through the list")}
              </span>
            }
          />
        )
      )}
    </div>
  );
}
