// Forms: fields keep their own values, and a failure is shown in place with nothing lost.
import { useMutation } from "@tanstack/react-query";
import clsx from "clsx";
import { ChevronDown, CircleAlert } from "lucide-react";
import { useId, type ComponentProps, type ReactNode } from "react";
import { t } from "@/i18n";
import { Button } from "./Button";

export interface Values {
  text: (name: string) => string;
  /** Undefined if it is empty. */
  optional: (name: string) => string | undefined;
  checked: (name: string) => boolean;
  /** As typed, with the spaces around it. */
  exact: (name: string) => string;
  /** Of `Checkboxes`. */
  all: (name: string) => string[];
  /** Of a `DurationField`. */
  seconds: (name: string) => number;
}

interface FormProps {
  action: string;
  danger?: boolean;
  cancel?: ReactNode;
  /** The button takes the form's width. */
  block?: boolean;
  onSubmit: (values: Values) => Promise<unknown>;
  children?: ReactNode;
}

export function Form({ action, danger, cancel, block, onSubmit, children }: FormProps) {
  const { mutate, isPending, error } = useMutation({
    mutationFn: (data: FormData) => {
      const exact = (name: string) => String(data.get(name) ?? "");
      const text = (name: string) => exact(name).trim();
      const all = (name: string) => data.getAll(name).map(String);
      const seconds = (name: string) => Math.round(Number(text(name)) * Number(text(`${name} unit`)));
      return onSubmit({
        exact,
        all,
        text,
        seconds,
        optional: (name) => text(name) || undefined,
        checked: (name) => data.has(name),
      });
    },
  });
  return (
    <form
      className="flex flex-col gap-4"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isPending) mutate(new FormData(event.currentTarget));
      }}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || !(event.metaKey || event.ctrlKey)) return;
        event.preventDefault();
        event.currentTarget.requestSubmit();
      }}
    >
      {children}
      {error && <Failure>{error.message}</Failure>}
      <div className="flex justify-end gap-2">
        {cancel}
        <Button
          type="submit"
          look={danger ? "danger" : "primary"}
          busy={isPending}
          className={clsx(block && "h-9 w-full")}
        >
          {action}
        </Button>
      </div>
    </form>
  );
}

export function Failure({ children }: { children: ReactNode }) {
  return (
    <p role="alert" className="flex gap-2 rounded-md bg-bad/8 px-2.5 py-2 wrap-anywhere text-bad">
      <CircleAlert className="mt-0.5" />
      {children}
    </p>
  );
}

interface Labelled {
  label: string;
  hint?: string;
}

function Field({ label, hint, control }: Labelled & { control: (ids: object) => ReactNode }) {
  const id = useId();
  return (
    <div className="flex min-w-0 flex-col gap-1.5">
      <label htmlFor={id} className="font-medium">
        {label}
      </label>
      {control({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <p id={`${id}-hint`} className="text-xs text-muted">
          {hint}
        </p>
      )}
    </div>
  );
}

export function TextField({ label, hint, className, ...rest }: Labelled & ComponentProps<"input">) {
  return (
    <Field
      label={label}
      hint={hint}
      control={(ids) => <input autoComplete="off" className={clsx("field", className)} {...ids} {...rest} />}
    />
  );
}

/** The name of something new. */
export function NameField(props: Partial<Labelled> & ComponentProps<"input">) {
  return <TextField name="name" label={t("Name")} required maxLength={64} {...props} />;
}

export function NewPasswordField({ label }: { label: string }) {
  const hint = t("At least 8 characters.");
  return <TextField name="password" label={label} hint={hint} required type="password" autoComplete="new-password" />;
}

export function TextArea({ label, hint, className, ...rest }: Labelled & ComponentProps<"textarea">) {
  const look = clsx("field field-sizing-content max-h-[50vh] min-h-24 resize-none", className);
  return <Field label={label} hint={hint} control={(ids) => <textarea className={look} {...ids} {...rest} />} />;
}

interface Options extends ComponentProps<"select"> {
  /** Maps each value to its label. */
  options: Record<string, string>;
}

/** Options that are shown as they are named. */
export const optionsOf = (names: string[]) => Object.fromEntries(names.map((it) => [it, it]));

function Dropdown({ options, ...rest }: Options) {
  return (
    <div className="relative">
      <select className="field appearance-none truncate pe-8" {...rest}>
        {Object.entries(options).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
      <ChevronDown className="pointer-events-none absolute end-2 top-1/2 -translate-y-1/2 text-muted" />
    </div>
  );
}

export function Select({ label, hint, ...rest }: Labelled & Options) {
  return <Field label={label} hint={hint} control={(ids) => <Dropdown {...ids} {...rest} />} />;
}

const TIME_UNITS = { 1: t("seconds"), 60: t("minutes"), 3600: t("hours") };

export function DurationField({ label, hint, name, seconds }: Labelled & { name: string; seconds: number }) {
  const unit = [3600, 60].find((it) => seconds > 0 && seconds % it === 0) ?? 1;
  const control = (ids: object) => (
    <div className="grid grid-cols-2 gap-2">
      <input
        name={name}
        type="number"
        min={0}
        step="any"
        required
        defaultValue={seconds / unit}
        className="field"
        {...ids}
      />
      <Dropdown
        name={`${name} unit`}
        aria-label={t("{name}: unit", { name: label })}
        options={TIME_UNITS}
        defaultValue={unit}
      />
    </div>
  );
  return <Field label={label} hint={hint} control={control} />;
}

export function Checkbox({ label, hint, ...rest }: Labelled & ComponentProps<"input">) {
  return (
    <label className="flex cursor-pointer items-start gap-2.5">
      <input type="checkbox" className="mt-0.5 size-4 shrink-0" {...rest} />
      <span>
        <span className="font-medium">{label}</span>
        {hint && <span className="block text-xs text-muted">{hint}</span>}
      </span>
    </label>
  );
}

interface CheckboxesProps {
  name: string;
  label: string;
  /** Shown if there is nothing to choose from. */
  none: string;
  values: string[];
  checked?: string[];
}

export function Checkboxes({ name, label, none, values, checked = [] }: CheckboxesProps) {
  return (
    <fieldset className="min-w-0">
      <legend className="mb-1.5 font-medium">{label}</legend>
      {values.length === 0 && <p className="text-muted">{none}</p>}
      <div className="grid max-h-60 grid-cols-[repeat(auto-fill,minmax(9rem,1fr))] gap-2 overflow-y-auto wrap-anywhere [&_span]:font-normal">
        {values.map((value) => (
          <Checkbox key={value} name={name} value={value} label={value} defaultChecked={checked.includes(value)} />
        ))}
      </div>
    </fieldset>
  );
}
