// Text, icon and copy buttons.
import clsx from "clsx";
import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { useState, type ComponentProps } from "react";
import { t } from "@/i18n";
import { copyToClipboard } from "@/lib/browser";
import { toastOnError } from "./toast";

const VARIANTS = {
  primary: "bg-accent-fill text-white shadow-card enabled:hover:brightness-110",
  danger: "bg-bad-fill text-white shadow-card enabled:hover:brightness-110",
  plain: "border border-edge bg-raised shadow-card hover:bg-hover",
  ghost: "text-soft hover:bg-active hover:text-ink aria-expanded:bg-active",
};

export const buttonClass = (variant: keyof typeof VARIANTS = "plain") =>
  clsx(
    "inline-flex h-7 shrink-0 items-center justify-center gap-1.5 rounded-md px-2.5 text-sm font-medium whitespace-nowrap focus-visible:outline-offset-1 disabled:opacity-50 max-md:h-8",
    VARIANTS[variant],
  );

interface ButtonProps extends Omit<ComponentProps<"button">, "onClick"> {
  variant?: keyof typeof VARIANTS;
  icon?: LucideIcon;
  busy?: boolean;
  /**
   * If the handler returns a promise, the button is busy until it settles, and errors are shown.
   */
  onClick?: (event: React.MouseEvent<HTMLButtonElement>) => unknown;
}

export function Button({
  variant,
  icon: Icon,
  busy,
  onClick,
  className,
  children,
  ...rest
}: ButtonProps) {
  const [pending, setPending] = useState(false);
  const isBusy = busy || pending;
  const handleClick = (event: React.MouseEvent<HTMLButtonElement>) => {
    if (isBusy) return event.preventDefault();
    const result = onClick?.(event);
    if (!(result instanceof Promise)) return;
    setPending(true);
    void toastOnError(result).then(() => setPending(false));
  };
  return (
    <button
      type="button"
      aria-busy={isBusy}
      className={clsx(buttonClass(variant), className)}
      onClick={handleClick}
      {...rest}
    >
      {isBusy ? (
        <LoaderCircle className="size-3.5! animate-spin" />
      ) : (
        Icon && <Icon className={children ? "size-3.5!" : undefined} />
      )}
      {children}
    </button>
  );
}

export function IconButton({
  label,
  className,
  ...rest
}: ButtonProps & { label: string; icon: LucideIcon }) {
  return (
    <Button
      variant="ghost"
      aria-label={label}
      title={label}
      className={clsx("aspect-square px-0!", className)}
      {...rest}
    />
  );
}

export function CopyButton({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  const handleClick = () =>
    void toastOnError(
      copyToClipboard(text).then(() => {
        setCopied(true);
        setTimeout(() => setCopied(false), 1500);
      }),
    );
  return (
    <IconButton
      label={copied ? t("Copied") : t("Copy")}
      icon={copied ? Check : Copy}
      onClick={handleClick}
    />
  );
}
