// The dialog for writing, uploading or viewing a skill.
import { FolderUp } from "lucide-react";
import { useRef, useState } from "react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import { callApi, hasCode } from "@/api/client";
import type { SkillFile, SkillWithFiles } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Dialog, FormDialog } from "@/ui/dialog";
import { NameField, TextArea } from "@/ui/form";
import { Picker } from "@/ui/Picker";
import { EmptyText, QueryResult } from "@/ui/states";
import { toastOnError } from "@/ui/toast";
import { MANIFEST_PATH, readSkillFolder } from "./skillFolder";

const NEW_SKILL_FILES: SkillFile[] = [
  { path: MANIFEST_PATH, content: "---\ndescription: \n---\n\n" },
];

/** Saving a skill overwrites any skill with the same name, so check before creating one. */
async function ensureNameIsFree(skill: string) {
  const taken = await callApi("GET /skills/{skill}", { skill }).then(
    () => true,
    (error: unknown) => (hasCode(error, "not_found") ? false : Promise.reject(error)),
  );
  if (taken) throw new Error(t("There is already a skill called {name}.", { name: skill }));
}

export function SkillDialog({ skill }: { skill?: SkillWithFiles }) {
  const [name, setName] = useState(skill?.name ?? "");
  const [files, setFiles] = useState(skill?.files ?? NEW_SKILL_FILES);
  const [path, setPath] = useState(MANIFEST_PATH);
  const folderInput = useRef<HTMLInputElement>(null);
  const editable = !skill || skill.actions.includes("edit");
  const openFile = files.find((file) => file.path === path);

  const upload = async (selectedFiles: File[]) => {
    const folder = await readSkillFolder(selectedFiles);
    setFiles(folder.files);
    setPath(MANIFEST_PATH);
    setName(name || folder.name);
  };
  const body = (
    <div className="flex flex-col gap-4">
      {!skill && (
        <NameField
          hint={t("Lower-case letters, digits and hyphens.")}
          placeholder="release-notes"
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
      )}
      <div className="flex items-center gap-2 *:min-w-0">
        <Picker
          variant="chip"
          label={t("File")}
          choices={files.map((file) => ({ value: file.path, label: file.path }))}
          value={path}
          onPick={setPath}
        />
        <span className="flex-1 truncate text-xs text-muted">
          {t("{n} file|{n} files", { n: files.length })}
        </span>
        {editable && (
          <Button icon={FolderUp} onClick={() => folderInput.current?.click()}>
            {t("Upload a folder")}
          </Button>
        )}
        <input
          ref={folderInput}
          type="file"
          hidden
          {...{ webkitdirectory: "" }}
          onChange={({ target }) => {
            void toastOnError(upload([...(target.files ?? [])]));
            target.value = "";
          }}
        />
      </div>
      {openFile?.base64 ? (
        <EmptyText>{t("This file is not text.")}</EmptyText>
      ) : (
        <TextArea
          label={t("Content")}
          hint={
            path === MANIFEST_PATH
              ? t("The model uses the description to decide whether to read the rest.")
              : undefined
          }
          readOnly={!editable}
          spellCheck={false}
          className="min-h-56! font-mono text-xs/5"
          value={openFile?.content}
          onChange={({ target }) =>
            setFiles(
              files.map((file) => (file === openFile ? { ...file, content: target.value } : file)),
            )
          }
        />
      )}
    </div>
  );
  if (!editable) {
    return (
      <Dialog wide title={name}>
        {body}
      </Dialog>
    );
  }
  const submit = async () => {
    if (!skill) await ensureNameIsFree(name.trim());
    await mutateAndRefresh("PUT /skills/{skill}", { skill: name.trim(), files });
  };
  return (
    <FormDialog
      wide
      title={skill?.name ?? t("New skill")}
      submitLabel={t("Save")}
      onSubmit={submit}
    >
      {body}
    </FormDialog>
  );
}

export function ExistingSkillDialog({ skill }: { skill: string }) {
  const query = useApiQuery("GET /skills/{skill}", { skill }, { discardWhenUnused: true });
  if (query.data) return <SkillDialog skill={query.data} />;
  return (
    query.error && (
      <Dialog title={skill}>
        <QueryResult query={query}>{() => null}</QueryResult>
      </Dialog>
    )
  );
}
