// Dialogs. One is open at a time, and anything may open it.
import clsx from "clsx";
import { X } from "lucide-react";
import { Dialog as Primitive } from "radix-ui";
import { Fragment, useState, type ReactNode } from "react";
import { t } from "@/i18n";
import { Store, useStore } from "@/lib/store";
import { Button, IconButton } from "./Button";
import { Code } from "./Code";
import { Form, type Values } from "./form";

const current = new Store<{ id: number; dialog: ReactNode } | null>(null);
let lastId = 0;

export const openDialog = (dialog: ReactNode) => current.set({ id: ++lastId, dialog });
export const closeDialog = () => current.set(null);

export function Dialogs() {
  const open = useStore(current);
  return open && <Fragment key={open.id}>{open.dialog}</Fragment>;
}

interface Props {
  title: string;
  description?: ReactNode;
  wide?: boolean;
  /** Without the heading and the padding. */
  bare?: boolean;
  children: ReactNode;
}

export function Dialog({ title, description, wide, bare, children }: Props) {
  const [opener] = useState(document.activeElement as HTMLElement | null);
  return (
    <Primitive.Root open onOpenChange={closeDialog}>
      <Primitive.Portal>
        {/* Not the library's overlay, whose scroll lock adds a style sheet that the security policy forbids. */}
        <div className="pointer-events-auto fixed inset-0 z-40 flex items-start justify-center overflow-y-auto bg-scrim p-3 md:pt-[12vh]">
          <Primitive.Content
            {...(!description && { "aria-describedby": undefined })}
            onCloseAutoFocus={(event) => {
              event.preventDefault();
              if (!current.value && document.activeElement === document.body) opener?.focus();
            }}
            // A stray click must not throw away what was typed.
            onInteractOutside={(event) => bare || event.preventDefault()}
            className={clsx("floating relative w-full rounded-xl", wide ? "max-w-160" : "max-w-md", !bare && "p-5")}
          >
            <Primitive.Title className={bare ? "sr-only" : "pe-8 text-lg font-semibold wrap-anywhere"}>
              {title}
            </Primitive.Title>
            {description && <Primitive.Description className="mt-1 text-muted">{description}</Primitive.Description>}
            <div className={clsx(!bare && "mt-4")}>{children}</div>
            {!bare && <IconButton label={t("Close")} icon={X} className="absolute end-3 top-4" onClick={closeDialog} />}
          </Primitive.Content>
        </div>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

interface FormProps extends Omit<Props, "children" | "bare"> {
  action: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, unless it opened another. */
  onSubmit: (values: Values) => Promise<unknown>;
  children?: ReactNode;
}

export function FormDialog({ action, danger, onSubmit, children, ...dialog }: FormProps) {
  const submit = async (values: Values) => {
    const self = current.value;
    await onSubmit(values);
    if (current.value === self) closeDialog();
  };
  return (
    <Dialog {...dialog}>
      <Form
        action={action}
        danger={danger}
        onSubmit={submit}
        cancel={<Button onClick={closeDialog}>{t("Cancel")}</Button>}
      >
        {children}
      </Form>
    </Dialog>
  );
}

/** Asks before something that cannot be undone. */
export const confirm = (props: Omit<FormProps, "danger">) => openDialog(<FormDialog danger {...props} />);

/** Shows something that the server gives out only once. */
export const reveal = (title: string, text: string) =>
  openDialog(
    <Dialog wide title={title} description={t("Copy it now. It is not shown again.")}>
      <Code text={text} wrap />
      <div className="mt-4 flex justify-end">
        <Button look="primary" onClick={closeDialog}>
          {t("Done")}
        </Button>
      </div>
    </Dialog>,
  );
