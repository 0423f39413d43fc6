// A virtual list that grows at its end, such as messages or activity.
import type { VirtualItem, Virtualizer } from "@tanstack/react-virtual";
import clsx from "clsx";
import { ArrowDown } from "lucide-react";
import {
  useCallback,
  useEffect,
  useInsertionEffect,
  useLayoutEffect,
  useRef,
  useState,
  type ReactNode,
} from "react";
import { t } from "@/i18n";
import { Button } from "./Button";
import { renderVirtualRows, useVirtualRows, type VirtualRowsProps } from "./VirtualList";

interface VirtualLogProps<T> extends VirtualRowsProps<T> {
  /** Rendered above the rows, and scrolls with them. */
  header?: ReactNode;
  /** Defined while there are older rows to load. */
  older?: { mutate: () => void; isPending: boolean; isError: boolean };
  /** The key of the row to start at, instead of the end. An unknown key starts at the top. */
  startAt?: string | number;
  /** The list scrolls to the end whenever this value changes. */
  scrollToEndSignal?: unknown;
  onFollowingChange?: (following: boolean) => void;
}

/**
 * Keeps the visible rows in place when older rows load. The virtualizer does this only for rows
 * above the viewport, but new rows also replace the visible header, and the previous first row
 * loses its heading. Returns a function that releases the anchor.
 */
function useHistoryAnchor<T>(
  virtualizer: Virtualizer<HTMLDivElement, Element>,
  { items, getKey }: VirtualRowsProps<T>,
) {
  const first = items[0] && getKey(items[0]);
  const [anchor, setAnchor] = useState({ first, index: -1 });
  if (first !== anchor.first) {
    setAnchor({ first, index: items.findIndex((item) => getKey(item) === anchor.first) });
  }
  // An insertion effect runs before the new rows are measured.
  useInsertionEffect(() => {
    const shouldAdjust = ({ index, end }: VirtualItem) =>
      index <= anchor.index || end <= (virtualizer.scrollOffset ?? 0);
    Object.assign(virtualizer, {
      shouldAdjustScrollPositionOnItemSizeChange: anchor.index < 0 ? undefined : shouldAdjust,
    });
  }, [virtualizer, anchor.index]);
  return () => setAnchor({ first, index: -1 });
}

const END_THRESHOLD_PX = 48;
const LOAD_OLDER_THRESHOLD_PX = 600;

/** Follows new rows until the user scrolls up, and keeps its position when older rows load. */
export function VirtualLog<T>(props: VirtualLogProps<T>) {
  const { items, getKey, header, older, startAt, scrollToEndSignal, onFollowingChange } = props;
  const [headerHeight, setHeaderHeight] = useState(0);
  // The virtualizer keeps the visible row in place. This component decides when to follow the end,
  // so the virtualizer's own threshold is disabled.
  const { scroller, virtualizer } = useVirtualRows(props, {
    anchorTo: "end",
    scrollEndThreshold: -Infinity,
    paddingStart: headerHeight,
    paddingEnd: 12,
  });
  const releaseAnchor = useHistoryAnchor(virtualizer, props);
  const [following, setFollowing] = useState(startAt === undefined);
  const lastScrollTop = useRef(0);
  const totalHeight = Math.max(headerHeight, virtualizer.getTotalSize());

  const measureHeader = useCallback((element: HTMLDivElement) => {
    setHeaderHeight(element.offsetHeight);
    const observer = new ResizeObserver(() => setHeaderHeight(element.offsetHeight));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const initialized = useRef(false);
  useLayoutEffect(() => {
    const index = initialized.current ? -1 : items.findIndex((item) => getKey(item) === startAt);
    if (index >= 0) virtualizer.scrollToIndex(index, { align: "center" });
    initialized.current = true;
  }, [items, getKey, startAt, virtualizer]);

  const [lastSignal, setLastSignal] = useState(scrollToEndSignal);
  if (scrollToEndSignal !== lastSignal) {
    setLastSignal(scrollToEndSignal);
    setFollowing(true);
  }

  const viewportHeight = virtualizer.scrollRect?.height;
  useLayoutEffect(() => {
    const element = scroller.current!;
    if (following) element.scrollTo(0, element.scrollHeight);
    lastScrollTop.current = element.scrollTop;
  }, [following, totalHeight, viewportHeight, scroller]);

  const fits = viewportHeight !== undefined && totalHeight <= viewportHeight;
  useEffect(() => onFollowingChange?.(following), [following, onFollowingChange]);
  useEffect(() => {
    if (!fits || following) return;
    // `fits` is an estimate until the rows are measured, so confirm it against the DOM.
    const { clientHeight, firstElementChild: content } = scroller.current!;
    const timer = setTimeout(() => {
      const renderedHeight = [...content!.children].reduce(
        (sum, child) => sum + child.clientHeight,
        0,
      );
      if (renderedHeight <= clientHeight) setFollowing(true);
    }, 100);
    return () => clearTimeout(timer);
  }, [fits, following, totalHeight, scroller]);

  const handleScroll = ({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: React.UIEvent) => {
    const scrolledUp = scrollTop < lastScrollTop.current;
    const distanceToEnd = scrollHeight - scrollTop - clientHeight;
    lastScrollTop.current = scrollTop;
    // New rows also increase the distance to the end, so only scrolling up stops following.
    if (scrolledUp && distanceToEnd > 4) setFollowing(false);
    else if (!scrolledUp && distanceToEnd < END_THRESHOLD_PX) setFollowing(true);
    const nearTop = scrollTop < headerHeight + LOAD_OLDER_THRESHOLD_PX;
    const canLoadOlder = older && !older.isPending && !older.isError;
    if (scrolledUp && nearTop && canLoadOlder) older.mutate();
  };

  const hiddenBelow =
    totalHeight - (virtualizer.scrollOffset ?? 0) - (viewportHeight ?? totalHeight);
  const showJumpButton = !following && !fits && hiddenBelow > END_THRESHOLD_PX;

  return (
    <div className="relative flex min-h-0 flex-1 flex-col">
      <div
        ref={scroller}
        role="log"
        aria-live="off"
        aria-label={props.label}
        tabIndex={0}
        onScroll={handleScroll}
        // Stop following when the user expands a row, so that the row stays in place.
        onClickCapture={({ target }) => {
          releaseAnchor();
          if ((target as Element).closest("[aria-expanded=false]")) setFollowing(false);
        }}
        className="min-h-0 flex-1 overflow-y-auto [overflow-anchor:none]"
      >
        <div className={clsx("relative", props.className)} style={{ height: totalHeight }}>
          <div ref={measureHeader}>
            {header}
            {older && (
              <div className="flex justify-center p-3">
                <Button busy={older.isPending} onClick={() => older.mutate()}>
                  {older.isError ? t("Try again") : t("Load older")}
                </Button>
              </div>
            )}
          </div>
          {renderVirtualRows(virtualizer, props)}
        </div>
      </div>
      {showJumpButton && (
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
