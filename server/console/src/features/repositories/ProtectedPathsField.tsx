// The field for a project's protected paths, with the server's suggestions.
import { Plus } from "lucide-react";
import { useState } from "react";
import type { Project } from "@/api/types";
import { t } from "@/i18n";
import { splitLines } from "@/lib/text";
import { Button } from "@/ui/Button";
import { MONOSPACE_PROPS, TextArea } from "@/ui/form";

export function ProtectedPathsField({ project }: { project: Project }) {
  const [text, setText] = useState(project.protected_paths.join("\n"));
  const patterns = splitLines(text);
  const suggestions = project.suggested_protected_paths.filter((path) => !patterns.includes(path));
  const add = (added: string[]) => setText([...patterns, ...added].join("\n"));
  return (
    <div className="flex flex-col gap-2">
      <TextArea
        name="protected_paths"
        label={t("Protected paths")}
        hint={t(
          "One pattern on each line, as in .gitignore. Only a person can merge changes to them.",
        )}
        value={text}
        onChange={(event) => setText(event.target.value)}
        {...MONOSPACE_PROPS}
      />
      {suggestions.length > 0 && (
        <div role="group" aria-label={t("Suggested paths")} className="flex flex-wrap gap-1.5">
          {suggestions.map((path) => (
            <Button key={path} icon={Plus} className="max-w-full" onClick={() => add([path])}>
              <span className="truncate font-mono text-xs font-normal">{path}</span>
            </Button>
          ))}
          {suggestions.length > 1 && (
            <Button variant="ghost" onClick={() => add(suggestions)}>
              {t("Add all")}
            </Button>
          )}
        </div>
      )}
    </div>
  );
}
