// A list of any length that draws only what is in sight.
import { useVirtualizer, type Virtualizer } from "@tanstack/react-virtual";
import clsx from "clsx";
import { useCallback, useEffect, useRef, type ReactNode } from "react";

export interface Rows<T> {
  label: string;
  items: T[];
  /** Must not change between renders. */
  keyOf: (item: T) => string | number;
  /** A guess at a row's height in pixels. */
  rowHeight: number;
  className?: string;
  children: (item: T) => ReactNode;
}

export function useRows<T>({ items, keyOf, rowHeight }: Rows<T>, options: object = {}) {
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    getItemKey: useCallback((index: number) => (items[index] ? keyOf(items[index]) : -index), [items, keyOf]),
    overscan: 6,
    useFlushSync: false,
    ...options,
  });
  return { scroller, virtualizer };
}

export function drawRows<T>(virtualizer: Virtualizer<HTMLDivElement, Element>, { items, children }: Rows<T>) {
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

export function VirtualList<T>(props: Rows<T> & { onEnd?: () => void }) {
  const { scroller, virtualizer } = useRows(props);
  const { onEnd, items } = props;
  const nearEnd = (virtualizer.range?.endIndex ?? 0) > items.length - 40;
  useEffect(() => {
    if (nearEnd) onEnd?.();
  }, [nearEnd, onEnd]);
  return (
    <div
      ref={scroller}
      role="group"
      aria-label={props.label}
      tabIndex={0}
      className={clsx("min-h-0 flex-1 overflow-y-auto", props.className)}
    >
      <div className="relative" style={{ height: virtualizer.getTotalSize() }}>
        {drawRows(virtualizer, props)}
      </div>
    </div>
  );
}
