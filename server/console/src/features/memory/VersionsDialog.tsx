// A note's version history, with comparison and rollback.
import { diffWords } from "diff";
import { Undo2 } from "lucide-react";
import { useState } from "react";
import { mutateAndRefresh, useApiQuery, useFullList } from "@/api/cache";
import type { NoteChange, NoteVersion } from "@/api/types";
import { t } from "@/i18n";
import { ActorLabel } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { Dialog } from "@/ui/dialog";
import { Chip } from "@/ui/indicators";
import { Picker } from "@/ui/Picker";
import { QueryResult } from "@/ui/states";
import { RelativeTime } from "@/ui/time";

const CHANGE_LABELS: Record<NoteChange, string> = {
  created: t("[event]Created"),
  revised: t("Revised"),
  forgotten: t("Forgotten"),
  rolled_back: t("Rolled back"),
  shared: t("Shared"),
};

const versionText = (version?: NoteVersion) => (version && !version.forgotten ? version.text : "");

function WordDiff({ from, to }: { from?: NoteVersion; to: NoteVersion }) {
  return (
    <p className="rounded-lg border bg-sunken p-3 wrap-anywhere whitespace-pre-wrap">
      {diffWords(versionText(from), versionText(to)).map(({ value, added, removed }, index) => {
        if (removed) {
          return (
            <del key={index} className="rounded-xs bg-bad/10 text-bad">
              {value}
            </del>
          );
        }
        if (added && from) {
          return (
            <ins key={index} className="rounded-xs bg-good/10 text-good">
              {value}
            </ins>
          );
        }
        return value;
      })}
    </p>
  );
}

function VersionComparison({ note, versions }: { note: string; versions: NoteVersion[] }) {
  const editable = useApiQuery("GET /notes/{note}", { note }).data?.editable;
  const [selection, setSelection] = useState<{ selected?: number; baseline?: number }>({});
  const findVersion = (n?: number) => versions.find((entry) => entry.version === n);
  const [latest] = versions;
  const selected = findVersion(selection.selected) ?? latest;
  if (!selected) return null;
  const baseline = findVersion(selection.baseline ?? selected.version - 1);
  const others = versions.filter((entry) => entry !== selected);
  const rollBack = () =>
    mutateAndRefresh("POST /notes/{note}/roll-back", { note, version: selected.version }).then(() =>
      setSelection({}),
    );

  return (
    <div className="flex flex-col gap-3">
      <ol className="-mx-2 max-h-48 overflow-y-auto">
        {versions.map(({ version, change: changeKind, author, at, pinned }) => (
          <li key={version}>
            <button
              type="button"
              aria-pressed={version === selected.version}
              className="flex h-8 w-full items-center gap-3 rounded-md px-2 text-soft hover:bg-hover aria-pressed:bg-active"
              onClick={() => setSelection({ selected: version })}
            >
              <span className="shrink-0 font-medium text-ink tabular-nums">
                {t("Version {n}", { n: version })}
              </span>
              <span className="shrink-0">{CHANGE_LABELS[changeKind]}</span>
              {pinned && <Chip className="max-md:hidden">{t("Pinned")}</Chip>}
              <ActorLabel name={author} className="ms-auto" />
              <RelativeTime at={at} className="w-16 text-end text-xs text-soft! max-md:hidden" />
            </button>
          </li>
        ))}
      </ol>
      <WordDiff from={baseline} to={selected} />
      {others.length > 0 && (
        <div className="flex flex-wrap justify-between gap-2">
          <Picker
            variant="chip"
            label={t("Compare")}
            choices={others.map(({ version: n }) => ({
              value: String(n),
              label: t("Compare with version {n}", { n }),
            }))}
            value={String(baseline?.version)}
            onPick={(version) =>
              setSelection({ selected: selected.version, baseline: Number(version) })
            }
          />
          {editable && selected !== latest && (
            <Button variant="primary" icon={Undo2} onClick={rollBack}>
              {t("Roll back to version {n}", { n: selected.version })}
            </Button>
          )}
        </div>
      )}
    </div>
  );
}

export function VersionsDialog({ note }: { note: string }) {
  return (
    <Dialog wide title={t("History of {name}", { name: note })}>
      <QueryResult query={useFullList("GET /notes/{note}/versions", { note })}>
        {(versions) => <VersionComparison note={note} versions={versions} />}
      </QueryResult>
    </Dialog>
  );
}
