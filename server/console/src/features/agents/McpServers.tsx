// The MCP servers of an agent or a role, beside Belay's own.
import { Globe, Pencil, SquareTerminal } from "lucide-react";
import { useState } from "react";
import type { McpServer } from "@/api/types";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NameField, TextArea, TextField, type Values } from "@/ui/form";
import { Section, Segments } from "@/ui/layout";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { SettingsField, useSettings } from "./SettingsField";

export type Servers = Record<string, McpServer>;

interface Editable {
  servers: Servers;
  /** Whose secrets they name. */
  owner?: string;
  edit: (change: (servers: Servers) => Servers) => Promise<unknown>;
}

const MONO = { className: "min-h-0! font-mono text-xs/5", spellCheck: false, autoCapitalize: "none" };

function ServerDialog({ servers: all, owner, edit, name }: Editable & { name?: string }) {
  const known = name === undefined ? undefined : all[name];
  const [program, ...args] = known?.command ?? [];
  const [kind, setKind] = useState<"program" | "address">(known?.url ? "address" : "program");
  const [env, headers] = [useSettings(known?.env), useSettings(known?.headers)];

  const submit = ({ text, exact }: Values) => {
    // One that is empty or holds a line break survives as long as the field is left alone.
    const words = exact("args") === args.join("\n") ? args : exact("args").split("\n").filter(Boolean);
    const server: McpServer =
      kind === "address"
        ? { url: text("url"), headers: headers.read() }
        : { command: [text("program"), ...words], env: env.read() };
    return edit((servers) => {
      if (!name && Object.hasOwn(servers, text("name")))
        throw new Error(t("{name} is there twice.", { name: text("name") }));
      return { ...servers, [name ?? text("name")]: server };
    });
  };
  return (
    <FormDialog
      wide
      title={name ? t("Edit {name}", { name }) : t("Add an MCP server")}
      action={t("Save")}
      onSubmit={submit}
    >
      {!name && <NameField label={t("Server name")} placeholder="tracker" />}
      <Segments
        label={t("Kind")}
        value={kind}
        onChange={setKind}
        segments={[
          { value: "program", label: t("A program"), icon: SquareTerminal },
          { value: "address", label: t("An address"), icon: Globe },
        ]}
      />
      <fieldset disabled={kind !== "program"} className="flex min-w-0 flex-col gap-4 disabled:hidden">
        <TextField name="program" label={t("Program")} required placeholder="npx" defaultValue={program} {...MONO} />
        <TextArea
          name="args"
          label={t("Arguments")}
          hint={t("One to a line.")}
          defaultValue={args.join("\n")}
          {...MONO}
        />
        <SettingsField owner={owner} add={t("Add a variable")} settings={env} />
      </fieldset>
      <fieldset disabled={kind !== "address"} className="flex min-w-0 flex-col gap-4 disabled:hidden">
        <TextField name="url" label={t("URL")} type="url" required defaultValue={known?.url ?? ""} {...MONO} />
        <SettingsField owner={owner} add={t("Add a header")} settings={headers} />
      </fieldset>
    </FormDialog>
  );
}

const without = (name: string) => (servers: Servers) =>
  Object.fromEntries(Object.entries(servers).filter(([it]) => it !== name));

interface Props extends Omit<Editable, "edit"> {
  description: string;
  edit: Editable["edit"] | false;
}

export function McpServers({ servers, owner, description, edit }: Props) {
  return (
    <Section
      title={t("MCP servers")}
      description={description}
      action={
        edit && <AddButton label={t("Add an MCP server")} dialog={<ServerDialog {...{ servers, owner, edit }} />} />
      }
    >
      <Rows none={t("It has no other MCP server.")}>
        {Object.entries(servers).map(([name, { url, command }]) => (
          <li key={name}>
            {url ? <Globe className="text-muted" /> : <SquareTerminal className="text-muted" />}
            <Titled title={name} detail={url ?? command?.join(" ") ?? ""} />
            {edit && (
              <>
                <IconButton
                  label={t("Edit {name}", { name })}
                  icon={Pencil}
                  className="-me-2"
                  onClick={() => openDialog(<ServerDialog {...{ servers, owner, edit }} name={name} />)}
                />
                <RemoveButton
                  name={name}
                  effect={t("Changes apply from the next run.")}
                  remove={() => edit(without(name))}
                />
              </>
            )}
          </li>
        ))}
      </Rows>
    </Section>
  );
}
