// Dialogs. One is open at a time, and any code may open one.
import clsx from "clsx";
import { X } from "lucide-react";
import { Dialog as Primitive } from "radix-ui";
import { Fragment, useState, type ReactNode } from "react";
import { t } from "@/i18n";
import { Store, useStore } from "@/lib/store";
import { Button, IconButton } from "./Button";
import { CodeBlock } from "./CodeBlock";
import { Form, type FormValues } from "./form";

const activeDialog = new Store<{ id: number; dialog: ReactNode } | null>(null);
let lastId = 0;

export const openDialog = (dialog: ReactNode) => activeDialog.set({ id: ++lastId, dialog });
export const closeDialog = () => activeDialog.set(null);

export function DialogOutlet() {
  const open = useStore(activeDialog);
  return open && <Fragment key={open.id}>{open.dialog}</Fragment>;
}

interface DialogProps {
  title: string;
  description?: ReactNode;
  wide?: boolean;
  /** Omits the heading and the padding. */
  bare?: boolean;
  children: ReactNode;
}

export function Dialog({ title, description, wide, bare, children }: DialogProps) {
  const [opener] = useState(document.activeElement as HTMLElement | null);
  return (
    <Primitive.Root open onOpenChange={closeDialog}>
      <Primitive.Portal>
        {/* The library's overlay is not used, because its scroll lock adds a style sheet that
 the content security policy forbids. */}
        <div className="pointer-events-auto fixed inset-0 z-40 flex items-start justify-center overflow-y-auto bg-scrim p-3 md:pt-[12vh]">
          <Primitive.Content
            {...(!description && { "aria-describedby": undefined })}
            onCloseAutoFocus={(event) => {
              event.preventDefault();
              if (!activeDialog.value && document.activeElement === document.body) opener?.focus();
            }}
            // An accidental click outside must not discard what the user typed.
            onInteractOutside={(event) => {
              if (!bare) event.preventDefault();
            }}
            className={clsx(
              "floating relative w-full rounded-xl",
              wide ? "max-w-160" : "max-w-md",
              !bare && "p-5",
            )}
          >
            <Primitive.Title
              className={bare ? "sr-only" : "pe-8 text-lg font-semibold wrap-anywhere"}
            >
              {title}
            </Primitive.Title>
            {description && (
              <Primitive.Description className="mt-1 text-muted">
                {description}
              </Primitive.Description>
            )}
            <div className={clsx(!bare && "mt-4")}>{children}</div>
            {!bare && (
              <IconButton
                label={t("Close")}
                icon={X}
                className="absolute end-3 top-4"
                onClick={closeDialog}
              />
            )}
          </Primitive.Content>
        </div>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

interface FormDialogProps extends Omit<DialogProps, "children" | "bare"> {
  submitLabel: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, unless the handler opened another dialog. */
  onSubmit: (values: FormValues) => Promise<unknown>;
  children?: ReactNode;
}

export function FormDialog({
  submitLabel,
  danger,
  onSubmit,
  children,
  ...dialog
}: FormDialogProps) {
  const submit = async (values: FormValues) => {
    const submittedDialog = activeDialog.value;
    await onSubmit(values);
    if (activeDialog.value === submittedDialog) closeDialog();
  };
  return (
    <Dialog {...dialog}>
      <Form
        submitLabel={submitLabel}
        danger={danger}
        onSubmit={submit}
        cancelButton={<Button onClick={closeDialog}>{t("Cancel")}</Button>}
      >
        {children}
      </Form>
    </Dialog>
  );
}

/** Asks for confirmation before an action that cannot be undone. */
export const openConfirmDialog = (props: Omit<FormDialogProps, "danger">) =>
  openDialog(<FormDialog danger {...props} />);

/** Shows a secret that the server returns only once. */
export const openSecretDialog = (title: string, text: string) =>
  openDialog(
    <Dialog wide title={title} description={t("Copy it now. It will not be shown again.")}>
      <CodeBlock text={text} wrap />
      <div className="mt-4 flex justify-end">
        <Button variant="primary" onClick={closeDialog}>
          {t("Done")}
        </Button>
      </div>
    </Dialog>,
  );
