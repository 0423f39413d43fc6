// Toasts: short notices in a corner, mostly for failed actions.
import { CircleAlert, CircleCheck, X } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { Store, useStore } from "@/lib/store";

interface Toast {
  id: number;
  content: ReactNode;
  failed: boolean;
}

const toasts = new Store<Toast[]>([]);
let lastId = 0;

const dismiss = (id: number) => toasts.set(toasts.value.filter((toast) => toast.id !== id));

export function showToast(content: ReactNode, failed = false) {
  const id = ++lastId;
  toasts.set([...toasts.value.slice(-2), { id, content, failed }]);
  setTimeout(() => dismiss(id), failed ? 10_000 : 5000);
}

/** Awaits an action and shows a toast if it fails. */
export const toastOnError = (action: unknown) =>
  Promise.resolve(action).catch((error: Error) => showToast(error.message, true));

export function Toasts() {
  return (
    <div
      aria-live="polite"
      className="fixed end-4 bottom-4 z-60 flex w-88 max-w-[calc(100vw-2rem)] flex-col gap-2 max-md:bottom-20"
    >
      {useStore(toasts).map(({ id, content, failed }) => (
        <div
          key={id}
          role={failed ? "alert" : undefined}
          className="floating flex items-start gap-2.5 p-3"
        >
          {failed ? (
            <CircleAlert className="mt-0.5 text-bad" />
          ) : (
            <CircleCheck className="mt-0.5 text-good" />
          )}
          <div className="min-w-0 flex-1 wrap-anywhere">{content}</div>
          <button
            type="button"
            aria-label={t("Dismiss")}
            className="mt-0.5 text-muted"
            onClick={() => dismiss(id)}
          >
            <X />
          </button>
        </div>
      ))}
    </div>
  );
}
