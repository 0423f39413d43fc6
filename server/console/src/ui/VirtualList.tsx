// A list of any length that renders only the visible rows.
import { useVirtualizer, type Virtualizer } from "@tanstack/react-virtual";
import clsx from "clsx";
import { useCallback, useEffect, useRef, type ReactNode } from "react";

export interface VirtualRowsProps<T> {
  label: string;
  items: T[];
  /** Must not change between renders. */
  getKey: (item: T) => string | number;
  /** The estimated row height in pixels. */
  rowHeight: number;
  className?: string;
  children: (item: T) => ReactNode;
}

export function useVirtualRows<T>(
  { items, getKey, rowHeight }: VirtualRowsProps<T>,
  options: object = {},
) {
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    getItemKey: useCallback(
      (index: number) => (items[index] ? getKey(items[index]) : -index),
      [items, getKey],
    ),
    overscan: 6,
    useFlushSync: false,
    ...options,
  });
  return { scroller, virtualizer };
}

export function renderVirtualRows<T>(
  virtualizer: Virtualizer<HTMLDivElement, Element>,
  { items, children }: VirtualRowsProps<T>,
) {
  return virtualizer.getVirtualItems().map(({ key, index, start }) => (
    <div
      key={key}
      ref={virtualizer.measureElement}
      data-index={index}
      className="absolute inset-x-0 top-0"
      style={{ transform: `translateY(${start}px)` }}
    >
      {children(items[index]!)}
    </div>
  ));
}

export function VirtualList<T>(props: VirtualRowsProps<T> & { onNearEnd?: () => void }) {
  const { scroller, virtualizer } = useVirtualRows(props);
  const { onNearEnd, items } = props;
  const nearEnd = (virtualizer.range?.endIndex ?? 0) > items.length - 40;
  useEffect(() => {
    if (nearEnd) onNearEnd?.();
  }, [nearEnd, onNearEnd]);
  return (
    <div
      ref={scroller}
      role="group"
      aria-label={props.label}
      tabIndex={0}
      className={clsx("min-h-0 flex-1 overflow-y-auto", props.className)}
    >
      <div className="relative" style={{ height: virtualizer.getTotalSize() }}>
        {renderVirtualRows(virtualizer, props)}
      </div>
    </div>
  );
}
