// What needs this person. An item opens beside the list and is answered there.
import { Link } from "@tanstack/react-router";
import clsx from "clsx";
import { Inbox } from "lucide-react";
import { useEffect, useState } from "react";
import { useAttention } from "@/api/directory";
import type { Attention } from "@/api/types";
import { t } from "@/i18n";
import { isShortcut, usePhone } from "@/lib/browser";
import { useParameters } from "@/lib/useParameters";
import { Header } from "@/ui/layout";
import { Ago, Key, TONES } from "@/ui/marks";
import { Empty, Loaded } from "@/ui/states";
import { VirtualList } from "@/ui/VirtualList";
import { InboxItem } from "./InboxItem";
import { lookOf } from "./kinds";

const keyOf = (item: Attention) => item.id;

function Row({ item, open }: { item: Attention; open: boolean }) {
  const { label, icon: Icon, tone } = lookOf(item);
  return (
    <div className="px-1.5 pt-1">
      <Link
        to="/inbox"
        search={{ item: item.id } as never}
        className={clsx("flex gap-3 rounded-lg px-3 py-2.5", open ? "bg-active" : "hover:bg-hover")}
      >
        <Icon className={clsx("mt-0.5", TONES[tone])} />
        <span className="min-w-0 flex-1">
          <span className="flex items-baseline gap-2">
            <span className="shrink-0 font-medium">{label}</span>
            <span className="flex-1 truncate text-muted">{[item.task, item.agent].filter(Boolean).join(" · ")}</span>
            <Ago at={item.opened_at} className="text-xs" />
          </span>
          <span className="line-clamp-2 wrap-anywhere text-soft">{item.summary}</span>
        </span>
      </Link>
    </div>
  );
}

export function InboxPage() {
  const query = useAttention();
  const items = query.data ?? [];
  const phone = usePhone();
  const [{ item: id }, set] = useParameters<"item">();

  // An item that has been dealt with leaves the list, but stays open so that its outcome can be seen.
  const listed = items.find((it) => it.id === id);
  const [last, setLast] = useState<{ item: Attention; index: number }>();
  if (listed && listed !== last?.item) setLast({ item: listed, index: items.indexOf(listed) });
  const open = listed ?? (last?.item.id === id ? last?.item : undefined);

  const index = listed ? items.indexOf(listed) : open ? last!.index - 0.5 : -1;
  const [previous, next] = [items[Math.ceil(index - 1)], items[Math.floor(index + 1)]];
  useEffect(() => {
    const move = (event: KeyboardEvent) => {
      const target = isShortcut(event) && { j: next, k: previous }[event.key];
      if (target) set({ item: target.id });
    };
    addEventListener("keydown", move);
    return () => removeEventListener("keydown", move);
  });

  const clear = (
    <Empty icon={Inbox} title={t("Nothing needs you")}>
      {t("Questions, results to review, blocked tasks and mentions arrive here.")}
    </Empty>
  );
  const following = next ?? previous;
  return (
    <div className="flex min-h-0 flex-1">
      {!(phone && open) && (
        <div
          className={clsx(
            "flex flex-col",
            !phone && (open || items.length > 0) ? "w-72 shrink-0 border-e xl:w-88" : "flex-1",
          )}
        >
          <Header title={t("Inbox")} detail={items.length > 0 && items.length} />
          <Loaded query={query} empty={clear}>
            {() => (
              <VirtualList label={t("Inbox")} items={items} keyOf={keyOf} rowHeight={76}>
                {(item) => <Row item={item} open={item === listed} />}
              </VirtualList>
            )}
          </Loaded>
        </div>
      )}
      {open ? (
        <InboxItem
          key={open.id}
          item={open}
          title={lookOf(open).label}
          settled={!listed}
          next={following && (() => set({ item: following.id }))}
        />
      ) : (
        !phone &&
        items.length > 0 && (
          <Empty
            icon={Inbox}
            title={t("{n} thing needs you|{n} things need you", { n: items.length })}
            action={
              <span className="flex items-center gap-1.5 text-xs text-muted">
                <Key>J</Key>
                <Key>K</Key>
                {t("move through the list")}
              </span>
            }
          />
        )
      )}
    </div>
  );
}
