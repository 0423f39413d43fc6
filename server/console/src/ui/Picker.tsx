// A searchable single-choice picker.
import clsx from "clsx";
import { Command } from "cmdk";
import { Check, ChevronDown } from "lucide-react";
import { Popover } from "radix-ui";
import { useState, type ReactNode } from "react";
import { t } from "@/i18n";
import { toastOnError } from "./toast";

export interface Choice<Value extends string = string> {
  value: Value;
  label: string;
  icon?: ReactNode;
  hint?: string;
}

const VARIANTS = {
  /** A value in a list of properties. */
  inline: "-mx-2 px-2 enabled:hover:bg-active",
  chip: "border border-edge px-2 enabled:hover:bg-hover",
  /** A filter that is not set. */
  unset: "border border-dashed border-edge px-2 enabled:hover:bg-hover",
};

interface PickerProps<Value extends string> {
  label: string;
  choices: Choice<Value>[];
  value?: Value | null;
  onPick: (value: Value) => unknown;
  /** Shown when the value matches none of the choices. */
  placeholder?: ReactNode;
  variant?: keyof typeof VARIANTS;
  disabled?: boolean;
  trigger?: ReactNode;
}

export function Picker<Value extends string>({
  label,
  choices,
  value,
  onPick,
  placeholder,
  variant = "inline",
  disabled,
  trigger,
}: PickerProps<Value>) {
  const [open, setOpen] = useState(false);
  const [query, setQuery] = useState("");
  const selected = choices.find((choice) => choice.value === value);
  const handleOpenChange = (next: boolean) => {
    setOpen(next);
    setQuery("");
  };
  return (
    <Popover.Root open={open} onOpenChange={handleOpenChange}>
      <Popover.Trigger asChild disabled={disabled}>
        {trigger ?? (
          <button
            type="button"
            aria-label={selected ? `${label}: ${selected.label}` : label}
            className={clsx(
              "flex h-7 max-w-full min-w-0 shrink-0 items-center gap-2 rounded-md max-md:h-8",
              VARIANTS[variant],
              !selected && "text-muted",
            )}
          >
            {selected?.icon}
            {selected ? <span className="truncate">{selected.label}</span> : (placeholder ?? label)}
            {variant === "chip" && !selected?.icon && (
              <ChevronDown className="-mx-0.5 size-3.5! text-muted" />
            )}
          </button>
        )}
      </Popover.Trigger>
      <Popover.Portal>
        <Popover.Content
          aria-label={label}
          align="start"
          sideOffset={4}
          collisionPadding={8}
          className="floating w-64"
        >
          <Command label={label} shouldFilter={false} loop>
            <Command.Input
              value={query}
              onValueChange={setQuery}
              placeholder={`${label}…`}
              className="h-9 w-full border-b px-3 outline-none"
            />
            <Command.List label={label} className="max-h-72 overflow-y-auto p-1">
              <Command.Empty className="px-2 py-1.5 text-muted">{t("No matches")}</Command.Empty>
              {choices
                .filter((choice) => choice.label.toLowerCase().includes(query.trim().toLowerCase()))
                .slice(0, 100)
                .map((choice) => (
                  <Command.Item
                    key={choice.value}
                    value={`=${choice.value}`}
                    className="option"
                    onSelect={() => {
                      handleOpenChange(false);
                      void toastOnError(onPick(choice.value));
                    }}
                  >
                    {choice.icon}
                    <span className="flex-1 truncate">{choice.label}</span>
                    {choice.hint && <span className="text-xs text-muted">{choice.hint}</span>}
                    {choice === selected && <Check className="text-muted" />}
                  </Command.Item>
                ))}
            </Command.List>
          </Command>
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  );
}
