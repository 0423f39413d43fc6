// Files on their way into a message or a new task: picked, pasted or dropped.
import clsx from "clsx";
import { CircleAlert, LoaderCircle, Paperclip, X } from "lucide-react";
import { useRef, useState, type ClipboardEvent, type DragEvent } from "react";
import { mutate } from "@/api/client";
import type { File as Stored } from "@/api/types";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";

interface Upload {
  name: string;
  cancel: AbortController;
  stored?: Stored;
  failure?: string;
}

/** A file is private to its uploader until it is attached. */
export function useUploads() {
  const [all, setAll] = useState<Upload[]>([]);
  const [dragging, setDragging] = useState(false);

  const add = (files: Iterable<File>) => {
    for (const source of files) {
      const upload = { name: source.name, cancel: new AbortController() };
      const settle = (outcome: Partial<Upload>) =>
        setAll((now) => now.map((it) => (it === upload ? { ...it, ...outcome } : it)));
      setAll((now) => [...now, upload]);
      mutate("POST /files", { name: source.name }, { upload: source, signal: upload.cancel.signal }).then(
        (stored) => settle({ stored }),
        (error: Error) => settle({ failure: error.message }),
      );
    }
  };
  const take = (event: ClipboardEvent | DragEvent, data: DataTransfer) => {
    setDragging(false);
    // Some programs copy a picture of their text along with it.
    if (data.files.length === 0 || (event.type === "paste" && data.types.includes("text/rtf"))) return;
    event.preventDefault();
    add(data.files);
  };

  return {
    all,
    add,
    dragging,
    stored: all.flatMap((it) => it.stored ?? []),
    /** False while one is on its way, or has failed and is still listed. */
    settled: all.every((it) => it.stored),
    clear: () => setAll([]),
    remove: (upload: Upload) => {
      upload.cancel.abort();
      setAll(all.filter((it) => it !== upload));
    },
    /** For the element that takes pasted and dropped files. */
    target: {
      onPaste: (event: ClipboardEvent) => take(event, event.clipboardData),
      onDrop: (event: DragEvent) => take(event, event.dataTransfer),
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
      <IconButton label={t("Attach files")} icon={Paperclip} onClick={() => input.current!.click()} />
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

export function UploadList({ uploads, className }: { uploads: Uploads; className?: string }) {
  if (uploads.all.length === 0) return null;
  return (
    <ul aria-label={t("Attachments")} className={clsx("flex flex-wrap gap-1.5", className)}>
      {uploads.all.map((upload, index) => (
        <li
          key={index}
          className={clsx(
            "flex max-w-full items-center gap-1.5 rounded-md border bg-sunken ps-2",
            upload.failure && "text-bad",
          )}
        >
          {upload.failure ? (
            <CircleAlert />
          ) : upload.stored ? (
            <Paperclip className="size-3.5! text-muted" />
          ) : (
            <LoaderCircle role="img" aria-label={t("Uploading")} className="animate-spin text-muted" />
          )}
          <bdi className="max-w-48 shrink-0 truncate">{upload.name}</bdi>
          {upload.failure && (
            <span role="alert" className="text-xs">
              {upload.failure}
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
