// Uploads files that are picked, pasted or dropped into a message or a new task.
import clsx from "clsx";
import { CircleAlert, LoaderCircle, Paperclip, X } from "lucide-react";
import { useRef, useState, type ClipboardEvent, type DragEvent } from "react";
import { mutateWithRetry } from "@/api/client";
import type { File as StoredFile } from "@/api/types";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";

interface Upload {
  name: string;
  controller: AbortController;
  stored?: StoredFile;
  error?: string;
}

/** A file is private to its uploader until it is attached. */
export function useUploads() {
  const [uploads, setUploads] = useState<Upload[]>([]);
  const [dragging, setDragging] = useState(false);

  const add = (files: Iterable<File>) => {
    for (const source of files) {
      const upload = { name: source.name, controller: new AbortController() };
      const finish = (outcome: Partial<Upload>) =>
        setUploads((current) =>
          current.map((entry) => (entry === upload ? { ...entry, ...outcome } : entry)),
        );
      setUploads((current) => [...current, upload]);
      mutateWithRetry(
        "POST /files",
        { name: source.name },
        { upload: source, signal: upload.controller.signal },
      ).then(
        (stored) => finish({ stored }),
        (error: Error) => finish({ error: error.message }),
      );
    }
  };
  const addFromTransfer = (event: ClipboardEvent | DragEvent, data: DataTransfer) => {
    setDragging(false);
    // Some programs copy an image of the text along with the text. Ignore that image.
    if (data.files.length === 0 || (event.type === "paste" && data.types.includes("text/rtf"))) {
      return;
    }
    event.preventDefault();
    add(data.files);
  };

  return {
    all: uploads,
    add,
    dragging,
    stored: uploads.flatMap((upload) => upload.stored ?? []),
    /** False while an upload is in progress, or a failed upload is still listed. */
    complete: uploads.every((upload) => upload.stored),
    clear: () => setUploads([]),
    remove: (upload: Upload) => {
      upload.controller.abort();
      setUploads(uploads.filter((other) => other !== upload));
    },
    /** Props for the element that accepts pasted and dropped files. */
    dropTargetProps: {
      onPaste: (event: ClipboardEvent) => addFromTransfer(event, event.clipboardData),
      onDrop: (event: DragEvent) => addFromTransfer(event, event.dataTransfer),
      onDragLeave: () => setDragging(false),
      onDragOver: (event: DragEvent) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        setDragging(true);
      },
    },
  };
}

type Uploads = ReturnType<typeof useUploads>;

export function AttachButton({ uploads }: { uploads: Uploads }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <IconButton
        label={t("Attach files")}
        icon={Paperclip}
        onClick={() => input.current!.click()}
      />
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          uploads.add([...target.files!]);
          target.value = "";
        }}
      />
    </>
  );
}

function UploadIcon({ upload }: { upload: Upload }) {
  if (upload.error) return <CircleAlert />;
  if (upload.stored) return <Paperclip className="size-3.5! text-muted" />;
  return (
    <LoaderCircle role="img" aria-label={t("Uploading")} className="animate-spin text-muted" />
  );
}

export function UploadList({ uploads, className }: { uploads: Uploads; className?: string }) {
  if (uploads.all.length === 0) return null;
  return (
    <ul aria-label={t("Attachments")} className={clsx("flex flex-wrap gap-1.5", className)}>
      {uploads.all.map((upload, index) => (
        <li
          key={index}
          className={clsx(
            "flex max-w-full items-center gap-1.5 rounded-md border bg-sunken ps-2",
            upload.error && "text-bad",
          )}
        >
          <UploadIcon upload={upload} />
          <bdi className="max-w-48 shrink-0 truncate">{upload.name}</bdi>
          {upload.error && (
            <span role="alert" className="text-xs">
              {upload.error}
            </span>
          )}
          <IconButton
            label={t("Remove {name}", { name: upload.name })}
            icon={X}
            onClick={() => uploads.remove(upload)}
          />
        </li>
      ))}
    </ul>
  );
}
