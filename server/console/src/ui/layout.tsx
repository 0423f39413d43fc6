// Page layout: headers, tabs, sections and property lists.
import { Link, type LinkProps } from "@tanstack/react-router";
import clsx from "clsx";
import { ChevronLeft, ChevronRight, type LucideIcon } from "lucide-react";
import { Tabs as Primitive } from "radix-ui";
import { useEffect, type ReactNode } from "react";
import { Store } from "@/lib/store";
import { useSearchParams } from "@/lib/useSearchParams";

export const pageTitle = new Store("");

interface PageHeaderProps {
  title: string;
  icon?: ReactNode;
  parent?: { label: string; to: LinkProps["to"] };
  /** Rendered after the title. */
  detail?: ReactNode;
  children?: ReactNode;
}

export function PageHeader({ title, icon, parent, detail, children }: PageHeaderProps) {
  useEffect(() => pageTitle.set(title), [title]);
  return (
    <header className="flex h-12 shrink-0 items-center gap-2 border-b ps-4 pe-3 md:ps-5">
      {parent && (
        <Link
          to={parent.to}
          activeOptions={{ exact: true }}
          aria-label={parent.label}
          className="flex h-full shrink-0 items-center gap-2 font-medium text-muted hover:text-ink max-md:-ms-4 max-md:ps-3"
        >
          <ChevronLeft className="size-5! md:hidden" />
          <span className="max-md:hidden">{parent.label}</span>
          <ChevronRight className="size-3.5! max-md:hidden" />
        </Link>
      )}
      {icon}
      <h1 className="max-w-[60%] shrink-0 truncate font-semibold">{title}</h1>
      <div className="flex min-w-0 flex-1 items-center gap-2 ps-1 text-muted">{detail}</div>
      {children}
    </header>
  );
}

export interface Tab {
  id: string;
  label: string;
  content: ReactNode;
  /** Hides the details panel to make room for this tab, unless the screen is very wide. */
  wide?: boolean;
}

const scrollTabIntoView = (tab: HTMLElement | null) =>
  tab?.scrollIntoView({ block: "nearest", inline: "center" });

/** The selected tab is stored in the URL. */
export function Tabs({ label, tabs }: { label: string; tabs: (Tab | false)[] }) {
  const [{ tab }, setParams] = useSearchParams<"tab">();
  const visibleTabs = tabs.filter((entry) => entry !== false);
  const selectedTab = visibleTabs.find((entry) => entry.id === tab) ?? visibleTabs[0];
  return (
    <Primitive.Root
      value={selectedTab?.id}
      onValueChange={(next) => setParams({ tab: next })}
      className="flex min-h-0 min-w-0 flex-1 flex-col"
    >
      <Primitive.List
        aria-label={label}
        className="flex h-11 shrink-0 items-center gap-1 [scrollbar-width:none] overflow-x-auto border-b px-2 md:px-3"
      >
        {visibleTabs.map(({ id, label: name }) => (
          <Primitive.Trigger
            key={id}
            value={id}
            ref={id === selectedTab?.id ? scrollTabIntoView : undefined}
            className="h-7 shrink-0 rounded-md px-2.5 font-medium text-muted hover:text-ink aria-selected:bg-active aria-selected:text-ink"
          >
            {name}
          </Primitive.Trigger>
        ))}
      </Primitive.List>
      {visibleTabs.map(({ id, content }) => (
        <Primitive.Content key={id} value={id} className="flex min-h-0 flex-1 flex-col">
          {content}
        </Primitive.Content>
      ))}
    </Primitive.Root>
  );
}

/** A scrolling column of sections, at a comfortable reading width. */
export function Column({ wide, children }: { wide?: boolean; children: ReactNode }) {
  return (
    <div tabIndex={0} className="min-h-0 flex-1 overflow-y-auto">
      <div
        className={clsx(
          "mx-auto flex flex-col gap-9 px-4 py-5 md:px-6 md:py-8",
          wide ? "max-w-5xl" : "max-w-reading",
        )}
      >
        {children}
      </div>
    </div>
  );
}

export function Section({
  title,
  description,
  action,
  children,
}: {
  title: string;
  description?: string;
  action?: ReactNode;
  children?: ReactNode;
}) {
  return (
    <section aria-label={title} className="flex flex-col gap-3">
      <div className="flex items-center justify-between gap-6">
        <div>
          <h2 className="text-base font-semibold">{title}</h2>
          {description && <p className="text-muted">{description}</p>}
        </div>
        {action}
      </div>
      {children}
    </section>
  );
}

export function Property({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div className="flex min-h-8 items-start gap-3">
      <dt className="w-22 shrink-0 py-1.5 text-muted">{label}</dt>
      <dd className="flex min-h-8 min-w-0 flex-1 flex-wrap items-center gap-x-1.5 wrap-anywhere">
        {children}
      </dd>
    </div>
  );
}

/** The panel of properties beside a task or an issue. */
export function DetailsPanel({ label, children }: { label: string; children: ReactNode }) {
  return (
    <aside
      aria-label={label}
      className="flex min-h-0 flex-col divide-y overflow-y-auto px-5 *:py-3 md:w-72 md:shrink-0 md:border-s"
    >
      {children}
    </aside>
  );
}

export function DetailsSection({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section>
      <h2 className="py-1.5 text-xs font-medium text-muted">{title}</h2>
      {children}
    </section>
  );
}

interface SegmentedControlProps<Value> {
  label: string;
  value: Value;
  onChange: (value: Value) => void;
  segments: { value: Value; label: string; icon?: LucideIcon }[];
}

export function SegmentedControl<Value extends string>({
  label,
  value,
  onChange,
  segments,
}: SegmentedControlProps<Value>) {
  return (
    <div role="group" aria-label={label} className="flex w-fit shrink-0 rounded-md bg-active p-0.5">
      {segments.map(({ value: segmentValue, label: name, icon: Icon }) => (
        <button
          key={segmentValue}
          type="button"
          aria-pressed={segmentValue === value}
          onClick={() => onChange(segmentValue)}
          className={clsx(
            "flex h-6 items-center gap-1.5 rounded-[5px] px-2 font-medium max-md:h-7",
            segmentValue === value ? "bg-raised shadow-card" : "text-soft hover:text-ink",
          )}
        >
          {Icon && <Icon className="size-3.5!" />}
          {name}
        </button>
      ))}
    </div>
  );
}
