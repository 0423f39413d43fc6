// Editing variables or headers: each has a name, and a text or a secret.
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { useMe, useSecrets } from "@/api/directory";
import type { Setting } from "@/api/types";
import { t } from "@/i18n";
import { Button, IconButton } from "@/ui/Button";
import { Picker } from "@/ui/Picker";

type Settings = Record<string, Setting>;
type Entry = [name: string, value: Setting];

export function useSettings(initial: Settings = {}) {
  const [entries, setEntries] = useState<Entry[]>(Object.entries(initial));
  /** Throws if one name would hide another. */
  const read = (): Settings => {
    const named = entries.map(([name, value]): Entry => [name.trim(), value]).filter(([name, value]) => name || value);
    const twice = named.find(([name], index) => named.findIndex(([other]) => other === name) < index);
    if (twice) throw new Error(t("{name} is there twice.", { name: twice[0] }));
    return Object.fromEntries(named);
  };
  return { entries, setEntries, read };
}

interface Props {
  /** Whose secrets a name means. By default, the reader's. */
  owner?: string;
  /** The label of the button that adds one. */
  add: string;
  settings: ReturnType<typeof useSettings>;
}

const MONO = { spellCheck: false, autoComplete: "off", autoCapitalize: "none" };

export function SettingsField({ owner, add, settings: { entries, setEntries } }: Props) {
  const own = useSecrets().data?.map((it) => it.name) ?? [];
  const me = useMe().name;
  const secrets = (owner ?? me) === me ? own : [];
  return (
    <div className="flex flex-col items-start gap-2">
      {entries.map(([name, value], index) => {
        const secret = typeof value === "string" ? "" : value.secret;
        const set = (...entry: Entry) => setEntries(entries.with(index, entry));
        const sources = [...new Set(["", secret, ...secrets])].map((it) => ({
          value: it,
          label: it ? t("Secret {name}", { name: it }) : t("Text"),
        }));
        return (
          <div key={index} role="group" aria-label={name || add} className="flex w-full items-center gap-2">
            <input
              aria-label={t("Name")}
              placeholder={t("Name")}
              required={value !== ""}
              autoFocus={name === ""}
              className="field w-1/3! shrink-0 font-mono text-xs/5"
              value={name}
              onChange={(event) => set(event.target.value, value)}
              {...MONO}
            />
            <div className="flex min-w-0 flex-1 items-center gap-2 *:h-8!">
              <Picker
                look="chip"
                label={t("Source")}
                choices={sources}
                value={secret}
                onPick={(it) => it !== secret && set(name, it && { secret: it })}
              />
              {typeof value === "string" && (
                <input
                  aria-label={t("Value")}
                  placeholder={t("Value")}
                  className="field min-w-0 font-mono text-xs/5"
                  value={value}
                  onChange={(event) => set(name, event.target.value)}
                  {...MONO}
                />
              )}
            </div>
            <IconButton
              label={t("Remove {name}", { name })}
              icon={X}
              onClick={() => setEntries(entries.toSpliced(index, 1))}
            />
          </div>
        );
      })}
      <Button look="ghost" icon={Plus} onClick={() => setEntries([...entries, ["", ""]])}>
        {add}
      </Button>
    </div>
  );
}
