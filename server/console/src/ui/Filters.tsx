// The filters above a list. They are stored in the URL, so a view can be shared and survives a
// reload.
import { ListFilter, Tag, X } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { useSearchParams } from "@/lib/useSearchParams";
import { Button } from "./Button";
import { Picker, type Choice } from "./Picker";

interface Filter {
  name: string;
  label: string;
  choices: Choice[];
}

export function labelFilter(items: { labels: string[] }[], current?: string): Filter {
  const labels = new Set([...(current ? [current] : []), ...items.flatMap((item) => item.labels)]);
  return {
    name: "label",
    label: t("Label"),
    choices: [...labels]
      .toSorted()
      .map((label) => ({ value: label, label: label, icon: <Tag className="text-muted" /> })),
  };
}

export function Filters({ filters, children }: { filters: Filter[]; children: ReactNode }) {
  const [values, setParams] = useSearchParams<string>();
  const clear = () =>
    setParams(Object.fromEntries(filters.map((filter) => [filter.name, undefined])));
  return (
    <div className="flex h-11 shrink-0 items-center gap-2 overflow-x-auto border-b px-4 max-md:h-12 max-md:[scrollbar-width:none] md:px-5">
      {children}
      <ListFilter className="ms-2 text-muted max-md:hidden" />
      {filters.map(({ name, label, choices }) => (
        <Picker
          key={name}
          label={label}
          variant={values[name] ? "chip" : "unset"}
          choices={choices}
          value={values[name]}
          placeholder={values[name]}
          onPick={(value) => setParams({ [name]: value === values[name] ? undefined : value })}
        />
      ))}
      {filters.some((filter) => values[filter.name]) && (
        <Button variant="ghost" icon={X} onClick={clear}>
          {t("Clear")}
        </Button>
      )}
    </div>
  );
}
