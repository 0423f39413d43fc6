// Shows new inbox items as browser notifications while a console tab is open.
import { useNavigate } from "@tanstack/react-router";
import { useEffect, useRef, useState } from "react";
import { useInboxItems } from "@/api/sharedQueries";
import type { Attention } from "@/api/types";
import { inboxItemStyle } from "@/features/inbox/labels";
import { t } from "@/i18n";
import { preferences } from "@/lib/storage";
import { Checkbox } from "@/ui/form";
import { Section } from "@/ui/layout";

const STORAGE_KEY = "notify";
/** When more items than this arrive at once, they are combined into one notification. */
const MAX_SEPARATE_NOTIFICATIONS = 3;

const isSupported = () => isSecureContext && "Notification" in window;
const isEnabled = () =>
  isSupported() &&
  Notification.permission === "granted" &&
  preferences.get<boolean>(STORAGE_KEY) === true;

/** Tabs use the same tag for the same item, so the browser shows only one notification. */
function showNotification(title: string, options: NotificationOptions, onClick: () => unknown) {
  try {
    const notification = new Notification(title, options);
    notification.addEventListener("click", () => {
      focus();
      onClick();
      notification.close();
    });
    return notification;
  } catch {
    // Some phones show notifications only through a service worker.
    return undefined;
  }
}

/** The key includes the stage, so an item that is raised again notifies again. */
const notificationKey = (item: Attention) => `${item.id} ${item.stage}`;

export function BrowserNotifier() {
  const items = useInboxItems().data;
  const navigate = useNavigate();
  const seen = useRef<Map<string, Notification | undefined>>(undefined);
  useEffect(() => {
    if (!items) return;
    const previous = seen.current;
    const current = new Map(
      items.map((item) => [notificationKey(item), previous?.get(notificationKey(item))]),
    );
    seen.current = current;
    if (!previous) return;
    for (const [key, notification] of previous) if (!current.has(key)) notification?.close();

    const viewingInbox = document.hasFocus() && location.pathname === "/inbox";
    if (viewingInbox || !isEnabled()) return;
    const newItems = items.filter((item) => !previous.has(notificationKey(item)));
    if (newItems.length > MAX_SEPARATE_NOTIFICATIONS) {
      const title = t("{n} item needs attention|{n} items need attention", { n: newItems.length });
      showNotification(title, { tag: "burst" }, () => navigate({ to: "/inbox" }));
      return;
    }
    for (const item of newItems) {
      const openItem = () => navigate({ to: "/inbox", search: { item: item.id } as never });
      current.set(
        notificationKey(item),
        showNotification(
          inboxItemStyle(item).label,
          { body: item.summary, tag: notificationKey(item) },
          openItem,
        ),
      );
    }
  }, [items, navigate]);
  return null;
}

export function BrowserNotificationSection() {
  const [enabled, setEnabled] = useState(isEnabled);
  const [denied, setDenied] = useState(() => isSupported() && Notification.permission === "denied");
  const toggle = async () => {
    setEnabled(!enabled);
    preferences.set(STORAGE_KEY, !enabled);
    if (enabled) return;
    setDenied((await Notification.requestPermission()) === "denied");
    setEnabled(isEnabled());
  };
  let hint = t("Works while a console tab is open and you are not viewing the Inbox.");
  if (!isSupported()) hint = t("Browsers allow this only over HTTPS or on localhost.");
  else if (denied) {
    hint = t("This browser blocks notifications from this site. Allow them in the site settings.");
  }
  return (
    <Section title={t("In this browser")}>
      <Checkbox
        label={t("Notify me of new Inbox items")}
        hint={hint}
        checked={enabled}
        disabled={!isSupported()}
        onChange={() => void toggle()}
      />
    </Section>
  );
}
