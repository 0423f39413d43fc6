// Loading, empty and error states.
import { CloudOff, SearchX, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { hasCode } from "@/api/client";
import { t } from "@/i18n";
import { Button } from "./Button";

export function EmptyState({
  icon: Icon,
  title,
  children,
  action,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
  action?: ReactNode;
}) {
  return (
    <div className="m-auto flex max-w-sm flex-col items-center px-6 py-12 text-center">
      <div className="card mb-4 grid size-11 place-items-center rounded-xl text-muted">
        <Icon className="size-5!" />
      </div>
      <h2 className="text-base font-medium wrap-anywhere">{title}</h2>
      {children && <p className="mt-1 text-balance wrap-anywhere text-muted">{children}</p>}
      {action && <div className="mt-4">{action}</div>}
    </div>
  );
}

/** A one-line empty state for a small list or a field. */
export function EmptyText({ children }: { children: ReactNode }) {
  return (
    <p className="rounded-lg border border-dashed border-edge p-5 text-center text-muted">
      {children}
    </p>
  );
}

export function Skeleton() {
  return (
    <div
      role="status"
      aria-label={t("Loading")}
      className="flex w-full animate-pulse flex-col gap-5 p-5"
    >
      {[62, 45, 54, 33].map((width) => (
        <div key={width} className="flex items-center gap-3">
          <div className="size-4 rounded-full bg-active" />
          <div className="h-2.5 rounded-full bg-active" style={{ width: `${width}%` }} />
        </div>
      ))}
    </div>
  );
}

export function ErrorState({ error, onRetry }: { error: Error; onRetry: () => unknown }) {
  const notFound = hasCode(error, "not_found");
  return (
    <EmptyState
      icon={notFound ? SearchX : CloudOff}
      title={notFound ? t("Not found") : t("This could not be loaded")}
      action={!notFound && <Button onClick={onRetry}>{t("Try again")}</Button>}
    >
      {error.message}
    </EmptyState>
  );
}

interface QueryResultProps<T> {
  query: { data: T | undefined; error: Error | null; refetch: () => unknown };
  /** Shown for an empty list. */
  empty?: ReactNode;
  children: (data: T) => ReactNode;
}

/** Cached data stays visible during an outage, but not after it is deleted or access is lost. */
export function QueryResult<T>({
  query: { data, error, refetch },
  empty,
  children,
}: QueryResultProps<T>) {
  if (error && (data === undefined || hasCode(error, "not_found", "forbidden"))) {
    return <ErrorState error={error} onRetry={refetch} />;
  }
  if (data === undefined) return <Skeleton />;
  return empty && Array.isArray(data) && data.length === 0 ? empty : children(data);
}
