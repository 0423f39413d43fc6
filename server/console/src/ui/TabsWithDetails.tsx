// The page body of a task or an issue.
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { useIsPhone, useIsWideScreen } from "@/lib/browser";
import { useSearchParams } from "@/lib/useSearchParams";
import { Tabs, type Tab } from "./layout";

/** Tabs with a details panel beside them. On a phone, the panel becomes an extra tab. */
export function TabsWithDetails({
  label,
  tabs,
  details,
}: {
  label: string;
  tabs: (Tab | false)[];
  details: ReactNode;
}) {
  const [{ tab }] = useSearchParams<"tab">();
  const wideScreen = useIsWideScreen();
  if (useIsPhone()) {
    return (
      <Tabs
        label={label}
        tabs={[...tabs, { id: "details", label: t("Details"), content: details }]}
      />
    );
  }
  const [firstTab, secondTab] = tabs.filter((entry) => entry !== false);
  return (
    <div className="flex min-h-0 flex-1">
      {secondTab ? (
        <Tabs label={label} tabs={tabs} />
      ) : (
        <div className="flex min-w-0 flex-1 flex-col">{firstTab?.content}</div>
      )}
      {(wideScreen || !tabs.some((entry) => entry && entry.id === tab && entry.wide)) && details}
    </div>
  );
}
