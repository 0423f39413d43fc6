// Forms and fields. Fields are uncontrolled, and a failed submit shows its error and keeps the
// input.
import { useMutation } from "@tanstack/react-query";
import clsx from "clsx";
import { ChevronDown, CircleAlert } from "lucide-react";
import { useId, type ComponentProps, type ReactNode } from "react";
import { t } from "@/i18n";
import { Button } from "./Button";

export interface FormValues {
  text: (name: string) => string;
  /** Returns undefined if the field is empty. */
  optional: (name: string) => string | undefined;
  checked: (name: string) => boolean;
  /** Returns the value without trimming it. */
  raw: (name: string) => string;
  /** Returns the checked values of a `Checkboxes` field. */
  list: (name: string) => string[];
  /** Returns the value of a `DurationField`. */
  seconds: (name: string) => number;
}

interface FormProps {
  submitLabel: string;
  danger?: boolean;
  cancelButton?: ReactNode;
  /** Makes the submit button as wide as the form. */
  fullWidth?: boolean;
  onSubmit: (values: FormValues) => Promise<unknown>;
  children?: ReactNode;
}

export function Form({
  submitLabel,
  danger,
  cancelButton,
  fullWidth,
  onSubmit,
  children,
}: FormProps) {
  const { mutate, isPending, error } = useMutation({
    mutationFn: (data: FormData) => {
      const raw = (name: string) => String(data.get(name) ?? "");
      const text = (name: string) => raw(name).trim();
      const list = (name: string) => data.getAll(name).map(String);
      const seconds = (name: string) =>
        Math.round(Number(text(name)) * Number(text(`${name} unit`)));
      return onSubmit({
        raw,
        list,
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
      {error && <ErrorMessage>{error.message}</ErrorMessage>}
      <div className="flex justify-end gap-2">
        {cancelButton}
        <Button
          type="submit"
          variant={danger ? "danger" : "primary"}
          busy={isPending}
          className={clsx(fullWidth && "h-9 w-full")}
        >
          {submitLabel}
        </Button>
      </div>
    </form>
  );
}

export function ErrorMessage({ children }: { children: ReactNode }) {
  return (
    <p role="alert" className="flex gap-2 rounded-md bg-bad/8 px-2.5 py-2 wrap-anywhere text-bad">
      <CircleAlert className="mt-0.5" />
      {children}
    </p>
  );
}

interface FieldProps {
  label: string;
  hint?: string;
}

function Field({
  label,
  hint,
  renderControl,
}: FieldProps & { renderControl: (ids: object) => ReactNode }) {
  const id = useId();
  return (
    <div className="flex min-w-0 flex-col gap-1.5">
      <label htmlFor={id} className="font-medium">
        {label}
      </label>
      {renderControl({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <p id={`${id}-hint`} className="text-xs text-muted">
          {hint}
        </p>
      )}
    </div>
  );
}

/** For a field that holds a path, a branch or a command. */
export const MONOSPACE_PROPS = { className: "font-mono text-xs/5", spellCheck: false };

export function TextField({
  label,
  hint,
  className,
  ...rest
}: FieldProps & ComponentProps<"input">) {
  return (
    <Field
      label={label}
      hint={hint}
      renderControl={(ids) => (
        <input autoComplete="off" className={clsx("field", className)} {...ids} {...rest} />
      )}
    />
  );
}

/** The name field for a new resource. */
export function NameField(props: Partial<FieldProps> & ComponentProps<"input">) {
  return <TextField name="name" label={t("Name")} required maxLength={64} {...props} />;
}

export function NewPasswordField({ label }: { label: string }) {
  const hint = t("At least 8 characters.");
  return (
    <TextField
      name="password"
      label={label}
      hint={hint}
      required
      type="password"
      autoComplete="new-password"
    />
  );
}

export function TextArea({
  label,
  hint,
  className,
  ...rest
}: FieldProps & ComponentProps<"textarea">) {
  const classes = clsx("field field-sizing-content max-h-[50vh] min-h-24 resize-none", className);
  return (
    <Field
      label={label}
      hint={hint}
      renderControl={(ids) => <textarea className={classes} {...ids} {...rest} />}
    />
  );
}

interface DropdownProps extends ComponentProps<"select"> {
  /** Maps each value to its label. */
  options: Record<string, string>;
}

/** Builds options whose labels equal their values. */
export const toOptions = (names: string[]) => Object.fromEntries(names.map((name) => [name, name]));

function Dropdown({ options, ...rest }: DropdownProps) {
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

export function Select({ label, hint, ...rest }: FieldProps & DropdownProps) {
  return (
    <Field label={label} hint={hint} renderControl={(ids) => <Dropdown {...ids} {...rest} />} />
  );
}

const TIME_UNITS = { 1: t("seconds"), 60: t("minutes"), 3600: t("hours") };

export function DurationField({
  label,
  hint,
  name,
  seconds,
}: FieldProps & { name: string; seconds: number }) {
  const unit = [3600, 60].find((size) => seconds > 0 && seconds % size === 0) ?? 1;
  const renderControl = (ids: object) => (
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
  return <Field label={label} hint={hint} renderControl={renderControl} />;
}

export function Checkbox({ label, hint, ...rest }: FieldProps & ComponentProps<"input">) {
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
  /** Shown if there are no values to choose from. */
  emptyText: string;
  values: string[];
  checked?: string[];
}

export function Checkboxes({ name, label, emptyText, values, checked = [] }: CheckboxesProps) {
  return (
    <fieldset className="min-w-0">
      <legend className="mb-1.5 font-medium">{label}</legend>
      {values.length === 0 && <p className="text-muted">{emptyText}</p>}
      <div className="grid max-h-60 grid-cols-[repeat(auto-fill,minmax(9rem,1fr))] gap-2 overflow-y-auto wrap-anywhere [&_span]:font-normal">
        {values.map((value) => (
          <Checkbox
            key={value}
            name={name}
            value={value}
            label={value}
            defaultChecked={checked.includes(value)}
          />
        ))}
      </div>
    </fieldset>
  );
}
