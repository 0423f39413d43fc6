// A feed is an append-only list, such as messages or activity. The newest page loads first, and
// older pages load on demand. A refresh fetches only new items.
import { partialMatchKey, useMutation, useQuery } from "@tanstack/react-query";
import { fetchPage, queryClient } from "./cache";
import type { Input, Item, ListRoute } from "./types";

interface Feed<T> {
  /** Oldest first. */
  items: T[];
  olderCursor: string | null;
}

interface FeedOptions<T> {
  position: (item: T) => number;
  /** Whether an item may still change, in which case each refresh fetches it again. */
  mayChange?: (item: T) => boolean;
  pageSize: number;
}

/** A feed that grows beyond this many items is reloaded from its newest page. */
const MAX_FEED_ITEMS = 200_000;

export function useFeed<R extends ListRoute>(
  route: R,
  input: Input<R>,
  options: FeedOptions<Item<R>>,
) {
  type CachedFeed = Feed<Item<R>>;
  const queryKey = [route, input, "feed"];
  const getCached = () => queryClient.getQueryData<CachedFeed>(queryKey);

  const { data, error, refetch } = useQuery<CachedFeed>({
    queryKey,
    structuralSharing: false,
    queryFn: async () => {
      const cachedItems = getCached()?.items ?? [];
      const last = cachedItems.at(-1);
      const firstChangeable = options.mayChange && cachedItems.find(options.mayChange);
      const after = firstChangeable
        ? options.position(firstChangeable) - 1
        : last && options.position(last);
      const page = await fetchPage(route, input, {
        order: "desc",
        after,
        limit: last ? 1000 : options.pageSize,
      });
      const items = page.items.toReversed();

      // Older pages may have loaded during the request.
      const current = getCached();
      if (!current || after == null) return { items, olderCursor: page.next_cursor };
      // Reload the newest page if the new items do not fit in one page. A feed must have no gaps.
      if (page.next_cursor || current.items.length > MAX_FEED_ITEMS) {
        const newestPage = await fetchPage(route, input, { order: "desc", limit: 1000 });
        return { items: newestPage.items.toReversed(), olderCursor: newestPage.next_cursor };
      }
      if (items.length === 0) return current;
      return {
        ...current,
        items: [...current.items.filter((item) => options.position(item) <= after), ...items],
      };
    },
  });

  const older = useMutation({
    mutationFn: async () => {
      const cursor = getCached()?.olderCursor;
      if (!cursor) return;
      const page = await fetchPage(route, input, {
        order: "desc",
        cursor,
        limit: options.pageSize * 3,
      });
      queryClient.setQueryData<CachedFeed>(queryKey, (current) =>
        current?.olderCursor === cursor
          ? { items: [...page.items.toReversed(), ...current.items], olderCursor: page.next_cursor }
          : current,
      );
    },
  });

  return { data: data?.items, error, refetch, older: data?.olderCursor ? older : undefined };
}

/** Reloads feeds whose older items may have changed: all feeds, or those with this input. */
export const resetFeeds = (input: object = {}) =>
  queryClient.resetQueries({
    predicate: ({ queryKey }) => queryKey[2] === "feed" && partialMatchKey([queryKey[1]], [input]),
  });
