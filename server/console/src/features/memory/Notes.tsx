// The notes of an agent or a project: reading, searching and changing them.
import { History, Lock, LockOpen, Pencil, Pin, PinOff, Search, Trash2, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { change, usePages } from "@/api/cache";
import type { Note } from "@/api/types";
import { t } from "@/i18n";
import { useDebounced } from "@/lib/useDebounced";
import { Markdown } from "@/markdown/Markdown";
import { Button, IconButton } from "@/ui/Button";
import { confirm, FormDialog, openDialog } from "@/ui/dialog";
import { Checkbox, TextArea, type Values } from "@/ui/form";
import { Column, Section, Segments } from "@/ui/layout";
import { Ago } from "@/ui/marks";
import { Menu } from "@/ui/Menu";
import { AddButton } from "@/ui/rows";
import { Blank, Loaded } from "@/ui/states";
import { Versions } from "./Versions";

type Owner = { agent: string } | { project: string };

function NoteDialog({ of, note }: { of?: Owner; note?: Note }) {
  const submit = ({ text, checked }: Values) => {
    const fields = { text: text("text"), pinned: checked("pinned") };
    return note
      ? change("PATCH /notes/{note}", { note: note.key, version: note.version, ...fields })
      : change("POST /notes", { ...of, ...fields });
  };
  return (
    <FormDialog
      wide
      title={note ? t("Edit {name}", { name: note.key }) : t("New note")}
      action={t("Save")}
      onSubmit={submit}
    >
      <TextArea
        name="text"
        label={t("Text")}
        hint={t("One subject to a note. It is found by its words, so name the subject.")}
        required
        defaultValue={note?.text}
      />
      <Checkbox name="pinned" label={t("Pinned")} hint={t("Every brief carries it.")} defaultChecked={note?.pinned} />
    </FormDialog>
  );
}

function NoteMenu({ item }: { item: Note }) {
  const { key: note, pinned, forgotten, private_to } = item;
  const share = () =>
    confirm({
      title: t("Share {name} outside {place}?", { name: note, place: private_to ?? "" }),
      description: t("All its versions can then be read elsewhere. This cannot be undone."),
      action: t("[verb]Share"),
      onSubmit: () => change("POST /notes/{note}/share", { note }),
    });
  if (forgotten) {
    return (
      <Button icon={Undo2} look="ghost" onClick={() => change("POST /notes/{note}/roll-back", { note })}>
        {t("Bring back")}
      </Button>
    );
  }
  return (
    <Menu
      actions={[
        { label: t("Edit"), icon: Pencil, run: () => openDialog(<NoteDialog note={item} />) },
        {
          label: pinned ? t("Unpin") : t("Pin"),
          icon: pinned ? PinOff : Pin,
          run: () => change("PATCH /notes/{note}", { note, pinned: !pinned }),
        },
        private_to !== null && { label: t("[verb]Share"), icon: LockOpen, run: share },
        { label: t("Forget"), icon: Trash2, danger: true, run: () => change("DELETE /notes/{note}", { note }) },
      ]}
    />
  );
}

function Card({ item }: { item: Note }) {
  const { key, text, pinned, private_to, author, updated_at, editable } = item;
  return (
    <article aria-label={key} className="card ps-4 pe-2 pt-1.5 pb-3">
      <div className="flex items-center gap-2 text-xs text-muted">
        <span className="font-medium tabular-nums">{key}</span>
        {pinned && <Pin role="img" aria-label={t("Pinned")} className="size-3.5! text-accent" />}
        <span className="truncate">{author}</span>·<Ago at={updated_at} />
        {private_to && (
          <span className="flex min-w-0 items-center gap-1">
            <Lock className="size-3!" />
            <span className="truncate">{t("Only in {place}", { place: private_to })}</span>
          </span>
        )}
        <span className="ms-auto flex">
          <IconButton label={t("History")} icon={History} onClick={() => openDialog(<Versions note={key} />)} />
          {editable && <NoteMenu item={item} />}
        </span>
      </div>
      <div className="pe-2">
        <Markdown text={text} />
      </div>
    </article>
  );
}

export function Memory({ of, writable, children }: { of: Owner; writable: boolean; children?: ReactNode }) {
  const [typed, setTyped] = useState("");
  const [shown, show] = useState<"kept" | "forgotten">("kept");
  const q = useDebounced(typed.trim(), 200) || undefined;
  const notes = usePages("GET /notes", { ...of, q, forgotten: shown === "forgotten" });
  const none = (
    <Blank>
      {q || shown === "forgotten" ? t("No matches") : t("No notes yet. Agents save them as they work, and so can you.")}
    </Blank>
  );
  return (
    <Column>
      {children}
      <Section
        title={t("Notes")}
        description={t("Each brief carries the pinned ones, then those that bear on the work.")}
        action={writable && <AddButton label={t("New note")} dialog={<NoteDialog of={of} />} />}
      >
        <div className="flex items-center gap-2">
          <div className="relative flex-1">
            <Search className="pointer-events-none absolute start-2.5 top-1/2 -translate-y-1/2 text-muted" />
            <input
              type="search"
              aria-label={t("Search the notes")}
              placeholder={t("Search the notes")}
              className="field ps-8!"
              value={typed}
              onChange={({ target }) => setTyped(target.value)}
            />
          </div>
          <Segments
            label={t("Notes")}
            value={shown}
            onChange={show}
            segments={[
              { value: "kept", label: t("Kept") },
              { value: "forgotten", label: t("Forgotten") },
            ]}
          />
        </div>
        <Loaded query={notes} empty={none}>
          {(items) => items.map((item) => <Card key={item.key} item={item} />)}
        </Loaded>
        {notes.more && (
          <Button className="self-center" onClick={notes.more}>
            {t("Show more")}
          </Button>
        )}
      </Section>
    </Column>
  );
}
