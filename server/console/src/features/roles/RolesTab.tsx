// Roles: templates for agents.
import { Link, useNavigate } from "@tanstack/react-router";
import { change } from "@/api/cache";
import { useRoles } from "@/api/directory";
import type { AgentRole, Permission } from "@/api/types";
import { PERMISSIONS } from "@/features/agents/words";
import { t } from "@/i18n";
import { rolePlace } from "@/lib/places";
import { FormDialog } from "@/ui/dialog";
import { NameField, Select, TextArea, TextField, type Values } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { Chip } from "@/ui/marks";
import { AddButton } from "@/ui/rows";
import { Loaded } from "@/ui/states";

export function RoleDialog({ role }: { role?: AgentRole }) {
  const navigate = useNavigate();
  const submit = async ({ text, optional }: Values) => {
    const fields = {
      description: text("description"),
      instructions: text("instructions"),
      permission: text("permission") as Permission,
    };
    if (role)
      return change("PATCH /roles/{role}", {
        role: role.name,
        runtime: text("runtime"),
        model: text("model"),
        ...fields,
      });
    const { name } = await change("POST /roles", {
      name: text("name"),
      runtime: optional("runtime"),
      model: optional("model"),
      ...fields,
    });
    return navigate(rolePlace(name));
  };
  return (
    <FormDialog
      wide
      title={role ? t("Edit {name}", { name: role.name }) : t("New role")}
      description={role && t("Agents that were made from it stay as they are.")}
      action={role ? t("Save") : t("Create role")}
      onSubmit={submit}
    >
      {!role && <NameField placeholder="tester" />}
      <TextField name="description" label={t("Description")} defaultValue={role?.description} />
      <div className="grid gap-4 md:grid-cols-3">
        <TextField name="runtime" label={t("Runtime")} placeholder={t("Any")} defaultValue={role?.runtime ?? ""} />
        <TextField
          name="model"
          label={t("Model")}
          placeholder={t("The CLI's default")}
          defaultValue={role?.model ?? ""}
        />
        <Select
          name="permission"
          label={t("May do unasked")}
          options={PERMISSIONS}
          defaultValue={role?.permission ?? "edits"}
        />
      </div>
      <TextArea name="instructions" label={t("Instructions")} defaultValue={role?.instructions} />
    </FormDialog>
  );
}

export function RolesTab() {
  return (
    <Column>
      <Section
        title={t("Roles")}
        description={t("A new agent gets a copy of its role's instructions, settings and skills.")}
        action={<AddButton label={t("New role")} dialog={<RoleDialog />} />}
      >
        <Loaded query={useRoles()}>
          {(roles) => (
            <div className="grid gap-3 md:grid-cols-2">
              {roles.map(({ name, description, built_in }) => (
                <Link
                  key={name}
                  {...rolePlace(name)}
                  className="card flex min-w-0 flex-col gap-1 p-4 hover:border-edge"
                >
                  <span className="flex items-center gap-2 text-base font-medium">
                    <span className="truncate">{name}</span>
                    {built_in && <Chip>{t("Built in")}</Chip>}
                  </span>
                  <span className="line-clamp-2 h-10 wrap-anywhere text-muted">{description}</span>
                </Link>
              ))}
            </div>
          )}
        </Loaded>
      </Section>
    </Column>
  );
}
