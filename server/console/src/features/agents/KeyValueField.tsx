// An editor for environment variables or headers. Each entry has a name, and a text or a secret.
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { useMe, useSecrets } from "@/api/sharedQueries";
import type { Setting } from "@/api/types";
import { t } from "@/i18n";
import { Button, IconButton } from "@/ui/Button";
import { Picker } from "@/ui/Picker";

type SettingMap = Record<string, Setting>;
type Entry = [name: string, value: Setting];

export function useKeyValueEntries(initial: SettingMap = {}) {
  const [entries, setEntries] = useState<Entry[]>(Object.entries(initial));
  /** Throws if two entries have the same name. */
  const read = (): SettingMap => {
    const nonEmpty = entries
      .map(([name, value]): Entry => [name.trim(), value])
      .filter(([name, value]) => name || value);
    const duplicate = nonEmpty.find(
      ([name], index) => nonEmpty.findIndex(([other]) => other === name) < index,
    );
    if (duplicate) throw new Error(t("{name} is listed twice.", { name: duplicate[0] }));
    return Object.fromEntries(nonEmpty);
  };
  return { entries, setEntries, read };
}

interface KeyValueFieldProps {
  /** The user who owns the secrets. Defaults to the current user. */
  owner?: string;
  /** The label of the button that adds an entry. */
  addLabel: string;
  settings: ReturnType<typeof useKeyValueEntries>;
}

const PLAIN_INPUT_PROPS = { spellCheck: false, autoComplete: "off", autoCapitalize: "none" };

export function KeyValueField({
  owner,
  addLabel,
  settings: { entries, setEntries },
}: KeyValueFieldProps) {
  const mySecrets = useSecrets().data?.map((secret) => secret.name) ?? [];
  const me = useMe().name;
  const secrets = (owner ?? me) === me ? mySecrets : [];
  return (
    <div className="flex flex-col items-start gap-2">
      {entries.map(([name, value], index) => {
        const secret = typeof value === "string" ? "" : value.secret;
        const updateEntry = (...entry: Entry) => setEntries(entries.with(index, entry));
        const sources = [...new Set(["", secret, ...secrets])].map((secretName) => ({
          value: secretName,
          label: secretName ? t("Secret {name}", { name: secretName }) : t("Text"),
        }));
        return (
          <div
            key={index}
            role="group"
            aria-label={name || addLabel}
            className="flex w-full items-center gap-2"
          >
            <input
              aria-label={t("Name")}
              placeholder={t("Name")}
              required={value !== ""}
              autoFocus={name === ""}
              className="field w-1/3! shrink-0 font-mono text-xs/5"
              value={name}
              onChange={(event) => updateEntry(event.target.value, value)}
              {...PLAIN_INPUT_PROPS}
            />
            <div className="flex min-w-0 flex-1 items-center gap-2 *:h-8!">
              <Picker
                variant="chip"
                label={t("Source")}
                choices={sources}
                value={secret}
                onPick={(secretName) =>
                  secretName !== secret && updateEntry(name, secretName && { secret: secretName })
                }
              />
              {typeof value === "string" && (
                <input
                  aria-label={t("Value")}
                  placeholder={t("Value")}
                  className="field min-w-0 font-mono text-xs/5"
                  value={value}
                  onChange={(event) => updateEntry(name, event.target.value)}
                  {...PLAIN_INPUT_PROPS}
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
      <Button variant="ghost" icon={Plus} onClick={() => setEntries([...entries, ["", ""]])}>
        {addLabel}
      </Button>
    </div>
  );
}
