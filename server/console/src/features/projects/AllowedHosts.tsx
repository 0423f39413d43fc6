// The hosts that a project's sandboxed work may reach.
import { mutateAndRefresh } from "@/api/cache";
import type { Project } from "@/api/types";
import { t } from "@/i18n";
import { FormDialog } from "@/ui/dialog";
import { MONOSPACE_PROPS, TextField } from "@/ui/form";
import { Section } from "@/ui/layout";
import { AddButton, RemoveButton, RowList } from "@/ui/RowList";

export function HostField({ host }: { host?: string }) {
  return (
    <TextField
      name="host"
      label={t("Host")}
      hint={t("For example example.com, *.example.com or example.com:8443.")}
      required
      defaultValue={host}
      {...MONOSPACE_PROPS}
    />
  );
}

export function AllowedHosts({ project }: { project: Project }) {
  const hosts = project.allow_hosts ?? [];
  const editable = project.actions.includes("edit");
  const save = (allow_hosts: string[]) =>
    mutateAndRefresh("PATCH /projects/{project}", { project: project.name, allow_hosts });
  const addDialog = (
    <FormDialog
      title={t("Add host")}
      submitLabel={t("Save")}
      onSubmit={({ text }) => save([...hosts, text("host")])}
    >
      <HostField />
    </FormDialog>
  );
  return (
    <Section
      title={t("Allowed hosts")}
      description={t(
        "Sandboxed work can reach these. Hosts that the set-up command uses are added.",
      )}
      action={editable && <AddButton label={t("Add host")} dialog={addDialog} />}
    >
      <RowList emptyText={t("No hosts yet.")}>
        {hosts.map((host) => (
          <li key={host}>
            <span className="min-w-0 flex-1 truncate font-mono text-xs">{host}</span>
            {editable && (
              <RemoveButton
                name={host}
                consequence={t("Agents will ask again.")}
                onRemove={() => save(hosts.filter((other) => other !== host))}
              />
            )}
          </li>
        ))}
      </RowList>
    </Section>
  );
}
