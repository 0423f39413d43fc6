// The Memory tab of an agent or a project, for reading, searching and editing notes.
import { History, Lock, LockOpen, Pencil, Pin, PinOff, Search, Trash2, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { mutateAndRefresh, usePagedList } from "@/api/cache";
import type { Note } from "@/api/types";
import { t } from "@/i18n";
import { useDebounced } from "@/lib/useDebounced";
import { Markdown } from "@/markdown/Markdown";
import { Button, IconButton } from "@/ui/Button";
import { FormDialog, openConfirmDialog, openDialog } from "@/ui/dialog";
import { Checkbox, TextArea, type FormValues } from "@/ui/form";
import { Column, Section, SegmentedControl } from "@/ui/layout";
import { Menu } from "@/ui/Menu";
import { AddButton } from "@/ui/RowList";
import { EmptyText, QueryResult } from "@/ui/states";
import { RelativeTime } from "@/ui/time";
import { VersionsDialog } from "./VersionsDialog";

type NoteOwner = { agent: string } | { project: string };

function NoteDialog({ owner, note }: { owner?: NoteOwner; note?: Note }) {
  const submit = ({ text, checked }: FormValues) => {
    const fields = { text: text("text"), pinned: checked("pinned") };
    return note
      ? mutateAndRefresh("PATCH /notes/{note}", {
          note: note.key,
          version: note.version,
          ...fields,
        })
      : mutateAndRefresh("POST /notes", { ...owner, ...fields });
  };
  return (
    <FormDialog
      wide
      title={note ? t("Edit {name}", { name: note.key }) : t("New note")}
      submitLabel={t("Save")}
      onSubmit={submit}
    >
      <TextArea
        name="text"
        label={t("Text")}
        hint={t("Keep each note to one subject. Notes are found by keyword, so name the subject.")}
        required
        defaultValue={note?.text}
      />
      <Checkbox
        name="pinned"
        label={t("Pinned")}
        hint={t("Included in every task prompt.")}
        defaultChecked={note?.pinned}
      />
    </FormDialog>
  );
}

function NoteMenu({ note }: { note: Note }) {
  const { key: noteKey, pinned, forgotten, private_to } = note;
  const confirmShare = () =>
    openConfirmDialog({
      title: t("Share {name} outside {place}?", { name: noteKey, place: private_to ?? "" }),
      description: t("All versions of the note become readable elsewhere. This cannot be undone."),
      submitLabel: t("[verb]Share"),
      onSubmit: () => mutateAndRefresh("POST /notes/{note}/share", { note: noteKey }),
    });
  if (forgotten) {
    return (
      <Button
        icon={Undo2}
        variant="ghost"
        onClick={() => mutateAndRefresh("POST /notes/{note}/roll-back", { note: noteKey })}
      >
        {t("Restore")}
      </Button>
    );
  }
  return (
    <Menu
      actions={[
        { label: t("Edit"), icon: Pencil, run: () => openDialog(<NoteDialog note={note} />) },
        {
          label: pinned ? t("Unpin") : t("Pin"),
          icon: pinned ? PinOff : Pin,
          run: () => mutateAndRefresh("PATCH /notes/{note}", { note: noteKey, pinned: !pinned }),
        },
        private_to !== null && { label: t("[verb]Share"), icon: LockOpen, run: confirmShare },
        {
          label: t("Forget"),
          icon: Trash2,
          danger: true,
          run: () => mutateAndRefresh("DELETE /notes/{note}", { note: noteKey }),
        },
      ]}
    />
  );
}

function NoteCard({ note }: { note: Note }) {
  const { key, text, pinned, private_to, author, updated_at, editable } = note;
  return (
    <article aria-label={key} className="card ps-4 pe-2 pt-1.5 pb-3">
      <div className="flex items-center gap-2 text-xs text-muted">
        <span className="font-medium tabular-nums">{key}</span>
        {pinned && <Pin role="img" aria-label={t("Pinned")} className="size-3.5! text-accent" />}
        <span className="truncate">{author}</span>·<RelativeTime at={updated_at} />
        {private_to && (
          <span className="flex min-w-0 items-center gap-1">
            <Lock className="size-3!" />
            <span className="truncate">{t("Only in {place}", { place: private_to })}</span>
          </span>
        )}
        <span className="ms-auto flex">
          <IconButton
            label={t("History")}
            icon={History}
            onClick={() => openDialog(<VersionsDialog note={key} />)}
          />
          {editable && <NoteMenu note={note} />}
        </span>
      </div>
      <div className="pe-2">
        <Markdown text={text} />
      </div>
    </article>
  );
}

export function MemoryTab({
  owner,
  writable,
  children,
}: {
  owner: NoteOwner;
  writable: boolean;
  children?: ReactNode;
}) {
  const [searchText, setSearchText] = useState("");
  const [view, setView] = useState<"kept" | "forgotten">("kept");
  const query = useDebounced(searchText.trim(), 200) || undefined;
  const notes = usePagedList("GET /notes", { ...owner, q: query, forgotten: view === "forgotten" });
  const emptyState = (
    <EmptyText>
      {query || view === "forgotten"
        ? t("No matches")
        : t("No notes yet. Agents save them as they work, and so can you.")}
    </EmptyText>
  );
  return (
    <Column>
      {children}
      <Section
        title={t("Notes")}
        description={t(
          "Each task prompt includes the pinned notes, then notes relevant to the work.",
        )}
        action={
          writable && <AddButton label={t("New note")} dialog={<NoteDialog owner={owner} />} />
        }
      >
        <div className="flex items-center gap-2">
          <div className="relative flex-1">
            <Search className="pointer-events-none absolute start-2.5 top-1/2 -translate-y-1/2 text-muted" />
            <input
              type="search"
              aria-label={t("Search notes")}
              placeholder={t("Search notes")}
              className="field ps-8!"
              value={searchText}
              onChange={({ target }) => setSearchText(target.value)}
            />
          </div>
          <SegmentedControl
            label={t("Notes")}
            value={view}
            onChange={setView}
            segments={[
              { value: "kept", label: t("Current") },
              { value: "forgotten", label: t("Forgotten") },
            ]}
          />
        </div>
        <QueryResult query={notes} empty={emptyState}>
          {(items) => items.map((note) => <NoteCard key={note.key} note={note} />)}
        </QueryResult>
        {notes.loadMore && (
          <Button className="self-center" onClick={notes.loadMore}>
            {t("Show more")}
          </Button>
        )}
      </Section>
    </Column>
  );
}
