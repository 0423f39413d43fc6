// Stored files, shown under a message or listed beside a thread.
import { FileText, Trash2 } from "lucide-react";
import { mutateAndRefresh, useFullList } from "@/api/cache";
import { apiUrl } from "@/api/client";
import type { File as StoredFile } from "@/api/types";
import { t } from "@/i18n";
import { formatBytes } from "@/i18n/format";
import { IconButton } from "@/ui/Button";
import { openConfirmDialog } from "@/ui/dialog";
import { DetailsSection } from "@/ui/layout";

const contentUrl = (file: StoredFile) => apiUrl("GET /files/{file}/content", { file: file.id });

/** Larger images are not previewed automatically. */
const MAX_PREVIEW_BYTES = 10 * 1024 * 1024;

export function Attachments({ files }: { files: StoredFile[] }) {
  if (files.length === 0) return null;
  return (
    <div className="my-1 flex flex-wrap items-start gap-2">
      {files.map((file) =>
        file.media_type.startsWith("image/") && file.size < MAX_PREVIEW_BYTES ? (
          <a
            key={file.id}
            href={contentUrl(file)}
            target="_blank"
            rel="noreferrer"
            title={file.name}
            className="overflow-hidden rounded-lg border"
          >
            {/* The height is fixed, so that the conversation does not shift when the image loads. */}
            <img
              src={contentUrl(file)}
              alt={file.name}
              className="h-44 max-w-full min-w-24 bg-sunken object-scale-down"
            />
          </a>
        ) : (
          <a
            key={file.id}
            href={contentUrl(file)}
            download={file.name}
            className="card flex w-60 max-w-full items-center gap-2.5 p-2 hover:border-edge"
          >
            <span className="grid size-8 shrink-0 place-items-center rounded-md bg-active text-soft">
              <FileText />
            </span>
            <span className="min-w-0">
              <bdi className="block truncate font-medium">{file.name}</bdi>
              <span className="block text-xs text-muted">{formatBytes(file.size)}</span>
            </span>
          </a>
        ),
      )}
    </div>
  );
}

const confirmDelete = ({ id, name }: StoredFile) =>
  openConfirmDialog({
    title: t("Delete {name}?", { name }),
    description: t("The file is removed everywhere it is attached."),
    submitLabel: t("Delete"),
    onSubmit: () => mutateAndRefresh("DELETE /files/{file}", { file: id }),
  });

export function FilesSection({ conversation }: { conversation: string }) {
  const files = useFullList("GET /conversations/{conversation}/files", { conversation }).data;
  if (!files?.length) return null;
  return (
    <DetailsSection title={t("Files")}>
      {files.map((file) => (
        <div key={file.id} className="flex h-8 items-center gap-2">
          <FileText className="text-muted" />
          <a
            href={contentUrl(file)}
            download={file.name}
            className="flex-1 truncate hover:underline"
          >
            <bdi>{file.name}</bdi>
          </a>
          <span className="shrink-0 text-xs text-muted">{formatBytes(file.size)}</span>
          {file.can_delete && (
            <IconButton
              label={t("Delete {name}", { name: file.name })}
              icon={Trash2}
              className="-me-1.5"
              onClick={() => confirmDelete(file)}
            />
          )}
        </div>
      ))}
    </DetailsSection>
  );
}
