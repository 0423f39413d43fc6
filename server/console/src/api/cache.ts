// The query cache and the hooks that read it. A query key is the route followed by its input.
// Queries never go stale with age; server events trigger refetches.
import {
  keepPreviousData,
  QueryClient,
  useInfiniteQuery,
  useQuery,
  type Query,
} from "@tanstack/react-query";
import { useMemo } from "react";
import { callApi, isTransient, mutateWithRetry, sleep } from "./client";
import type { Input, Item, ListRoute, Output, Page, ReadRoute, Route } from "./types";

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server may run on this machine, so the browser's online status is irrelevant.
    queries: {
      staleTime: Infinity,
      networkMode: "always",
      retry: (failures, error) => failures < 2 && isTransient(error),
    },
    mutations: { networkMode: "always" },
  },
});

interface QueryOptions {
  enabled?: boolean;
  /** Keeps showing the previous result while the result for a new input loads. */
  keepPrevious?: boolean;
  /** Drops the result when no component uses it. For data that no event refreshes. */
  discardWhenUnused?: boolean;
  /** Also refetches at this interval while the page is visible. For data that changes with time. */
  pollMs?: number;
}

const toQueryOptions = ({ enabled, keepPrevious, discardWhenUnused, pollMs }: QueryOptions) => ({
  ...(discardWhenUnused && { gcTime: 0 }),
  enabled,
  refetchInterval: pollMs,
  ...(keepPrevious && { placeholderData: keepPreviousData }),
});

export function useApiQuery<R extends ReadRoute>(
  route: R,
  input: Input<R>,
  options: QueryOptions = {},
) {
  return useQuery<Output<R>>({
    queryKey: [route, input],
    queryFn: () => callApi(route, input),
    ...toQueryOptions(options),
  });
}

export const fetchPage = <R extends ListRoute>(route: R, input: Input<R>, paging: object) =>
  callApi(route, { ...input, ...paging }) as Promise<unknown> as Promise<Page<Item<R>>>;

/** Fetches every page of a list. Use it only for lists that stay small. */
export function useFullList<R extends ListRoute>(
  route: R,
  input: Input<R>,
  options: QueryOptions = {},
) {
  return useQuery<Item<R>[]>({
    queryKey: [route, input, "all"],
    queryFn: async () => {
      const items: Item<R>[] = [];
      let cursor: string | null | undefined;
      while (cursor !== null) {
        const page: Page<Item<R>> = await fetchPage(route, input, { limit: 1000, cursor });
        items.push(...page.items);
        cursor = page.next_cursor;
      }
      return items;
    },
    ...toQueryOptions(options),
  });
}

export interface PagedList<T> {
  data: T[] | undefined;
  error: Error | null;
  refetch: () => unknown;
  /** Defined while there are more pages to load. */
  loadMore: (() => void) | undefined;
}

/** Fetches a list one page at a time, as the user scrolls. */
export function usePagedList<R extends ListRoute>(route: R, input: Input<R>): PagedList<Item<R>> {
  const { data, error, refetch, hasNextPage, fetchNextPage, isFetching } = useInfiniteQuery({
    queryKey: [route, input, "pages"],
    queryFn: ({ pageParam }) =>
      fetchPage(route, input, { limit: pageParam ? 400 : 100, cursor: pageParam }),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next_cursor,
  });
  const items = useMemo(() => data?.pages.flatMap((page) => page.items), [data]);
  const loadMore = useMemo(() => {
    if (!hasNextPage) return undefined;
    return () => {
      if (!isFetching && !error) void fetchNextPage();
    };
  }, [hasNextPage, isFetching, error, fetchNextPage]);
  return { data: items, error, refetch, loadMore };
}

const activeRefreshes = new Map<Query, { requested: boolean }>();

/**
 * Refetches a query, throttled for bursts of events: one request runs at a time, with a delay
 * between requests, and one request always starts after the last event.
 */
async function refreshQuery(query: Query) {
  const running = activeRefreshes.get(query);
  if (running) {
    running.requested = true;
    return;
  }
  const state = { requested: true };
  activeRefreshes.set(query, state);
  await sleep(10);
  while (state.requested) {
    if (query.state.fetchStatus === "fetching") await query.promise?.catch(() => {});
    state.requested = false;
    const startedAt = performance.now();
    await queryClient.invalidateQueries(
      { predicate: (candidate) => candidate === query },
      { cancelRefetch: false },
    );
    await sleep(Math.min(2000, 150 + 2 * (performance.now() - startedAt)));
  }
  activeRefreshes.delete(query);
}

/** Refetches every query of this route whose input contains these fields. */
export function refreshRoute<R extends ReadRoute>(route: R, input?: Partial<Input<R>>) {
  for (const query of queryClient
    .getQueryCache()
    .findAll({ queryKey: input ? [route, input] : [route] })) {
    void refreshQuery(query);
  }
}

/** Refetches every query whose path starts with one of these prefixes, such as `tasks`. */
export function refreshAreas(...areas: string[]) {
  const predicate = (query: Query) =>
    areas.some((area) => String(query.queryKey[0]).startsWith(`GET /${area}`));
  for (const query of queryClient.getQueryCache().findAll({ predicate })) void refreshQuery(query);
}

export function refreshEverything() {
  for (const query of queryClient.getQueryCache().getAll()) void refreshQuery(query);
}

/**
 * Sends a mutation and refreshes its area, so that the result shows immediately even when events
 * arrive only by polling.
 */
export async function mutateAndRefresh<R extends Route>(route: R, input: Input<R>) {
  const output = await mutateWithRetry(route, input);
  refreshAreas(route.split("/")[1] ?? "");
  return output;
}
