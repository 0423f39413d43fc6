// The MCP servers that an agent or a role uses in addition to Belay's own.
import { Globe, Pencil, SquareTerminal } from "lucide-react";
import { useState } from "react";
import type { McpServer } from "@/api/types";
import { t } from "@/i18n";
import { IconButton } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NameField, TextArea, TextField, type FormValues } from "@/ui/form";
import { Section, SegmentedControl } from "@/ui/layout";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { KeyValueField, useKeyValueEntries } from "./KeyValueField";

export type McpServerMap = Record<string, McpServer>;

interface EditableServers {
  servers: McpServerMap;
  /** The user who owns the secrets that the servers refer to. */
  owner?: string;
  onEdit: (change: (servers: McpServerMap) => McpServerMap) => Promise<unknown>;
}

const MONOSPACE_PROPS = {
  className: "min-h-0! font-mono text-xs/5",
  spellCheck: false,
  autoCapitalize: "none",
};

function ServerDialog({
  servers: allServers,
  owner,
  onEdit,
  name,
}: EditableServers & { name?: string }) {
  const existing = name === undefined ? undefined : allServers[name];
  const [program, ...args] = existing?.command ?? [];
  const [kind, setKind] = useState<"program" | "address">(existing?.url ? "address" : "program");
  const env = useKeyValueEntries(existing?.env);
  const headers = useKeyValueEntries(existing?.headers);

  const submit = ({ text, raw }: FormValues) => {
    // Empty and multi-line arguments are preserved as long as the field is not edited.
    const editedArgs =
      raw("args") === args.join("\n") ? args : raw("args").split("\n").filter(Boolean);
    const server: McpServer =
      kind === "address"
        ? { url: text("url"), headers: headers.read() }
        : { command: [text("program"), ...editedArgs], env: env.read() };
    return onEdit((servers) => {
      if (!name && Object.hasOwn(servers, text("name"))) {
        throw new Error(t("{name} is listed twice.", { name: text("name") }));
      }
      return { ...servers, [name ?? text("name")]: server };
    });
  };
  return (
    <FormDialog
      wide
      title={name ? t("Edit {name}", { name }) : t("Add an MCP server")}
      submitLabel={t("Save")}
      onSubmit={submit}
    >
      {!name && <NameField label={t("Server name")} placeholder="tracker" />}
      <SegmentedControl
        label={t("Kind")}
        value={kind}
        onChange={setKind}
        segments={[
          { value: "program", label: t("Local program"), icon: SquareTerminal },
          { value: "address", label: t("Remote URL"), icon: Globe },
        ]}
      />
      <fieldset
        disabled={kind !== "program"}
        className="flex min-w-0 flex-col gap-4 disabled:hidden"
      >
        <TextField
          name="program"
          label={t("Program")}
          required
          placeholder="npx"
          defaultValue={program}
          {...MONOSPACE_PROPS}
        />
        <TextArea
          name="args"
          label={t("Arguments")}
          hint={t("One per line.")}
          defaultValue={args.join("\n")}
          {...MONOSPACE_PROPS}
        />
        <KeyValueField owner={owner} addLabel={t("Add a variable")} settings={env} />
      </fieldset>
      <fieldset
        disabled={kind !== "address"}
        className="flex min-w-0 flex-col gap-4 disabled:hidden"
      >
        <TextField
          name="url"
          label={t("URL")}
          type="url"
          required
          defaultValue={existing?.url ?? ""}
          {...MONOSPACE_PROPS}
        />
        <KeyValueField owner={owner} addLabel={t("Add a header")} settings={headers} />
      </fieldset>
    </FormDialog>
  );
}

const removeServer = (name: string) => (servers: McpServerMap) =>
  Object.fromEntries(Object.entries(servers).filter(([serverName]) => serverName !== name));

interface McpServersProps extends Omit<EditableServers, "onEdit"> {
  description: string;
  onEdit: EditableServers["onEdit"] | false;
}

export function McpServers({ servers, owner, description, onEdit }: McpServersProps) {
  return (
    <Section
      title={t("MCP servers")}
      description={description}
      action={
        onEdit && (
          <AddButton
            label={t("Add an MCP server")}
            dialog={<ServerDialog {...{ servers, owner, onEdit }} />}
          />
        )
      }
    >
      <RowList emptyText={t("No additional MCP servers.")}>
        {Object.entries(servers).map(([name, { url, command }]) => (
          <li key={name}>
            {url ? <Globe className="text-muted" /> : <SquareTerminal className="text-muted" />}
            <RowSummary title={name} detail={url ?? command?.join(" ") ?? ""} />
            {onEdit && (
              <>
                <IconButton
                  label={t("Edit {name}", { name })}
                  icon={Pencil}
                  className="-me-2"
                  onClick={() =>
                    openDialog(<ServerDialog {...{ servers, owner, onEdit }} name={name} />)
                  }
                />
                <RemoveButton
                  name={name}
                  consequence={t("Changes apply from the next run.")}
                  onRemove={() => onEdit(removeServer(name))}
                />
              </>
            )}
          </li>
        ))}
      </RowList>
    </Section>
  );
}
