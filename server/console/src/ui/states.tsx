// What stands in for content that is loading, empty or out of reach.
import { CloudOff, SearchX, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { hasCode } from "@/api/client";
import { t } from "@/i18n";
import { Button } from "./Button";

export function Empty({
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

/** One line in place of a small list or a field. */
export function Blank({ children }: { children: ReactNode }) {
  return <p className="rounded-lg border border-dashed border-edge p-5 text-center text-muted">{children}</p>;
}

export function Skeleton() {
  return (
    <div role="status" aria-label={t("Loading")} className="flex w-full animate-pulse flex-col gap-5 p-5">
      {[62, 45, 54, 33].map((width) => (
        <div key={width} className="flex items-center gap-3">
          <div className="size-4 rounded-full bg-active" />
          <div className="h-2.5 rounded-full bg-active" style={{ width: `${width}%` }} />
        </div>
      ))}
    </div>
  );
}

export function Broken({ error, retry }: { error: Error; retry: () => unknown }) {
  const missing = hasCode(error, "not_found");
  return (
    <Empty
      icon={missing ? SearchX : CloudOff}
      title={missing ? t("Nothing here") : t("This could not be loaded")}
      action={!missing && <Button onClick={retry}>{t("Try again")}</Button>}
    >
      {error.message}
    </Empty>
  );
}

interface Props<T> {
  query: { data: T | undefined; error: Error | null; refetch: () => unknown };
  /** Shown for an empty list. */
  empty?: ReactNode;
  children: (data: T) => ReactNode;
}

/** What was read stays on screen through an outage, but not once it is gone or hidden from the reader. */
export function Loaded<T>({ query: { data, error, refetch }, empty, children }: Props<T>) {
  if (error && (data === undefined || hasCode(error, "not_found", "forbidden")))
    return <Broken error={error} retry={refetch} />;
  if (data === undefined) return <Skeleton />;
  return empty && Array.isArray(data) && data.length === 0 ? empty : children(data);
}
