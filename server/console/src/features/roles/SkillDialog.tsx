// Writing a skill, uploading its folder, and reading one.
import { FolderUp } from "lucide-react";
import { useRef, useState } from "react";
import { change, useRead } from "@/api/cache";
import { call, hasCode } from "@/api/client";
import type { SkillFile, SkillWithFiles } from "@/api/types";
import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Dialog, FormDialog } from "@/ui/dialog";
import { NameField, TextArea } from "@/ui/form";
import { Picker } from "@/ui/Picker";
import { Blank, Loaded } from "@/ui/states";
import { attempt } from "@/ui/toast";
import { MANIFEST, readFolder } from "./folder";

const BLANK: SkillFile[] = [{ path: MANIFEST, content: "---\ndescription: \n---\n\n" }];

/** Storing a skill replaces any of the same name, which a new one must not do. */
async function refuseIfTaken(skill: string) {
  const taken = await call("GET /skills/{skill}", { skill }).then(
    () => true,
    (error: unknown) => (hasCode(error, "not_found") ? false : Promise.reject(error)),
  );
  if (taken) throw new Error(t("There is already a skill called {name}.", { name: skill }));
}

export function SkillDialog({ skill }: { skill?: SkillWithFiles }) {
  const [name, setName] = useState(skill?.name ?? "");
  const [files, setFiles] = useState(skill?.files ?? BLANK);
  const [path, setPath] = useState(MANIFEST);
  const chooser = useRef<HTMLInputElement>(null);
  const editable = !skill || skill.actions.includes("edit");
  const open = files.find((it) => it.path === path);

  const upload = async (chosen: File[]) => {
    const folder = await readFolder(chosen);
    setFiles(folder.files);
    setPath(MANIFEST);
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
          look="chip"
          label={t("File")}
          choices={files.map((it) => ({ value: it.path, label: it.path }))}
          value={path}
          onPick={setPath}
        />
        <span className="flex-1 truncate text-xs text-muted">{t("{n} file|{n} files", { n: files.length })}</span>
        {editable && (
          <Button icon={FolderUp} onClick={() => chooser.current?.click()}>
            {t("Upload a folder")}
          </Button>
        )}
        <input
          ref={chooser}
          type="file"
          hidden
          {...{ webkitdirectory: "" }}
          onChange={({ target }) => {
            void attempt(upload([...(target.files ?? [])]));
            target.value = "";
          }}
        />
      </div>
      {open?.base64 ? (
        <Blank>{t("This file is not text.")}</Blank>
      ) : (
        <TextArea
          label={t("Content")}
          hint={path === MANIFEST ? t("By its description a model decides whether to read the rest.") : undefined}
          readOnly={!editable}
          spellCheck={false}
          className="min-h-56! font-mono text-xs/5"
          value={open?.content}
          onChange={({ target }) => setFiles(files.map((it) => (it === open ? { ...it, content: target.value } : it)))}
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
    if (!skill) await refuseIfTaken(name.trim());
    await change("PUT /skills/{skill}", { skill: name.trim(), files });
  };
  return (
    <FormDialog wide title={skill?.name ?? t("New skill")} action={t("Save")} onSubmit={submit}>
      {body}
    </FormDialog>
  );
}

export function OpenSkill({ skill }: { skill: string }) {
  const query = useRead("GET /skills/{skill}", { skill }, { fleeting: true });
  if (query.data) return <SkillDialog skill={query.data} />;
  return (
    query.error && (
      <Dialog title={skill}>
        <Loaded query={query}>{() => null}</Loaded>
      </Dialog>
    )
  );
}
