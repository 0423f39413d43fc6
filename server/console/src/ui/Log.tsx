// A virtual list that grows at its end, such as messages or activity.
import type { VirtualItem, Virtualizer } from "@tanstack/react-virtual";
import clsx from "clsx";
import { ArrowDown } from "lucide-react";
import { useCallback, useEffect, useInsertionEffect, useLayoutEffect, useRef, useState, type ReactNode } from "react";
import { t } from "@/i18n";
import { Button } from "./Button";
import { drawRows, useRows, type Rows } from "./VirtualList";

interface LogProps<T> extends Rows<T> {
  /** Stands above the rows, and scrolls with them. */
  head?: ReactNode;
  /** Set while there are older rows. */
  older?: { mutate: () => void; isPending: boolean; isError: boolean };
  /** The row to open at, instead of the end. A key that no row has means the top. */
  startAt?: string | number;
  /** Goes to the end whenever this changes. */
  jump?: unknown;
  onFollowing?: (following: boolean) => void;
}

/**
 * When history loads, what was read so far holds still. The virtualizer sees to that only for rows above the view, but
 * new rows also take the place of the head, in view, and the row that was first loses its heading. Returns a function
 * that lets go.
 */
function useSeam<T>(virtualizer: Virtualizer<HTMLDivElement, Element>, { items, keyOf }: Rows<T>) {
  const first = items[0] && keyOf(items[0]);
  const [seam, setSeam] = useState({ first, index: -1 });
  if (first !== seam.first) setSeam({ first, index: items.findIndex((it) => keyOf(it) === seam.first) });
  // Before the new rows are measured.
  useInsertionEffect(() => {
    const holds = ({ index, end }: VirtualItem) => index <= seam.index || end <= (virtualizer.scrollOffset ?? 0);
    Object.assign(virtualizer, { shouldAdjustScrollPositionOnItemSizeChange: seam.index < 0 ? undefined : holds });
  }, [virtualizer, seam.index]);
  return () => setSeam({ first, index: -1 });
}

const END_SLACK = 48;

/** Follows the tail until the reader scrolls up, and holds still as history loads. */
export function Log<T>(props: LogProps<T>) {
  const { items, keyOf, head, older, startAt, jump, onFollowing } = props;
  const [headHeight, setHeadHeight] = useState(0);
  // The virtualizer holds the reader's row still. Staying at the end is decided here, so its own notion is off.
  const { scroller, virtualizer } = useRows(props, {
    anchorTo: "end",
    scrollEndThreshold: -Infinity,
    paddingStart: headHeight,
    paddingEnd: 12,
  });
  const releaseSeam = useSeam(virtualizer, props);
  const [following, setFollowing] = useState(startAt === undefined);
  const lastTop = useRef(0);
  const total = Math.max(headHeight, virtualizer.getTotalSize());

  const measureHead = useCallback((element: HTMLDivElement) => {
    setHeadHeight(element.offsetHeight);
    const observer = new ResizeObserver(() => setHeadHeight(element.offsetHeight));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const opened = useRef(false);
  useLayoutEffect(() => {
    const index = opened.current ? -1 : items.findIndex((it) => keyOf(it) === startAt);
    if (index >= 0) virtualizer.scrollToIndex(index, { align: "center" });
    opened.current = true;
  }, [items, keyOf, startAt, virtualizer]);

  const [seenJump, setSeenJump] = useState(jump);
  if (jump !== seenJump) {
    setSeenJump(jump);
    setFollowing(true);
  }

  const height = virtualizer.scrollRect?.height;
  useLayoutEffect(() => {
    const element = scroller.current!;
    if (following) element.scrollTo(0, element.scrollHeight);
    lastTop.current = element.scrollTop;
  }, [following, total, height, scroller]);

  const fits = height !== undefined && total <= height;
  useEffect(() => onFollowing?.(following), [following, onFollowing]);
  useEffect(() => {
    if (!fits || following) return;
    // Until the rows are measured, that everything fits is only a guess, so the page itself is asked.
    const { clientHeight, firstElementChild: content } = scroller.current!;
    const timer = setTimeout(() => {
      const drawn = [...content!.children].reduce((sum, it) => sum + it.clientHeight, 0);
      if (drawn <= clientHeight) setFollowing(true);
    }, 100);
    return () => clearTimeout(timer);
  }, [fits, following, total, scroller]);

  const scrolled = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: React.UIEvent) => {
    const up = scrollTop < lastTop.current;
    const fromEnd = scrollHeight - scrollTop - clientHeight;
    lastTop.current = scrollTop;
    // Growth moves the end away too, so only a move upwards counts as leaving it.
    if (up && fromEnd > 4) setFollowing(false);
    else if (!up && fromEnd < END_SLACK) setFollowing(true);
    if (up && scrollTop < headHeight + 600 && older && !older.isPending && !older.isError) older.mutate();
  };

  return (
    <div className="relative flex min-h-0 flex-1 flex-col">
      <div
        ref={scroller}
        role="log"
        aria-live="off"
        aria-label={props.label}
        tabIndex={0}
        onScroll={scrolled}
        // What the reader expands must stay where it is.
        onClickCapture={({ target }) => {
          releaseSeam();
          if ((target as Element).closest("[aria-expanded=false]")) setFollowing(false);
        }}
        className="min-h-0 flex-1 overflow-y-auto [overflow-anchor:none]"
      >
        <div className={clsx("relative", props.className)} style={{ height: total }}>
          <div ref={measureHead}>
            {head}
            {older && (
              <div className="flex justify-center p-3">
                <Button busy={older.isPending} onClick={() => older.mutate()}>
                  {older.isError ? t("Try again") : t("Load older")}
                </Button>
              </div>
            )}
          </div>
          {drawRows(virtualizer, props)}
        </div>
      </div>
      {!following && !fits && total - (virtualizer.scrollOffset ?? 0) - (height ?? total) > END_SLACK && (
        <Button
          icon={ArrowDown}
          className="absolute bottom-3 left-1/2 -translate-x-1/2 rounded-full! bg-raised! shadow-float!"
          onClick={() => setFollowing(true)}
        >
          {t("Jump to latest")}
        </Button>
      )}
    </div>
  );
}
