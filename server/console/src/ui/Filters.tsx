// The filters above a list. They live in the address, so a view can be shared and survives a reload.
import { ListFilter, Tag, X } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { useParameters } from "@/lib/useParameters";
import { Button } from "./Button";
import { Picker, type Choice } from "./Picker";

interface Filter {
  name: string;
  label: string;
  choices: Choice[];
}

export function labelFilter(items: { labels: string[] }[], current?: string): Filter {
  const labels = new Set([...(current ? [current] : []), ...items.flatMap((it) => it.labels)]);
  return {
    name: "label",
    label: t("Label"),
    choices: [...labels].toSorted().map((it) => ({ value: it, label: it, icon: <Tag className="text-muted" /> })),
  };
}

export function Filters({ filters, children }: { filters: Filter[]; children: ReactNode }) {
  const [values, set] = useParameters<string>();
  const clear = () => set(Object.fromEntries(filters.map((it) => [it.name, undefined])));
  return (
    <div className="flex h-11 shrink-0 items-center gap-2 overflow-x-auto border-b px-4 max-md:h-12 max-md:[scrollbar-width:none] md:px-5">
      {children}
      <ListFilter className="ms-2 text-muted max-md:hidden" />
      {filters.map(({ name, label, choices }) => (
        <Picker
          key={name}
          label={label}
          look={values[name] ? "chip" : "unset"}
          choices={choices}
          value={values[name]}
          placeholder={values[name]}
          onPick={(value) => set({ [name]: value === values[name] ? undefined : value })}
        />
      ))}
      {filters.some((it) => values[it.name]) && (
        <Button look="ghost" icon={X} onClick={clear}>
          {t("Clear")}
        </Button>
      )}
    </div>
  );
}
