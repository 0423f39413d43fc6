// The dialog that creates or edits a role.
import { useNavigate } from "@tanstack/react-router";
import { mutateAndRefresh } from "@/api/cache";
import type { AgentRole, Permission } from "@/api/types";
import { PERMISSION_LABELS } from "@/features/agents/labels";
import { ModelFields } from "@/features/agents/modelFields";
import { t } from "@/i18n";
import { roleLink } from "@/lib/links";
import { FormDialog } from "@/ui/dialog";
import { NameField, Select, TextArea, TextField, type FormValues } from "@/ui/form";

export function RoleDialog({ role }: { role?: AgentRole }) {
  const navigate = useNavigate();
  const submit = async ({ text, optional }: FormValues) => {
    const fields = {
      description: text("description"),
      instructions: text("instructions"),
      effort: text("effort"),
      permission: text("permission") as Permission,
    };
    if (role) {
      return mutateAndRefresh("PATCH /roles/{role}", {
        role: role.name,
        runtime: text("runtime"),
        model: text("model"),
        ...fields,
      });
    }
    const { name } = await mutateAndRefresh("POST /roles", {
      name: text("name"),
      runtime: optional("runtime"),
      model: optional("model"),
      ...fields,
    });
    return navigate(roleLink(name));
  };
  return (
    <FormDialog
      wide
      title={role ? t("Edit {name}", { name: role.name }) : t("New role")}
      description={
        role &&
        t("Your elastic teams follow this role. Other agents created from it are not changed.")
      }
      submitLabel={role ? t("Save") : t("Create role")}
      onSubmit={submit}
    >
      {!role && <NameField placeholder="tester" />}
      <TextField name="description" label={t("Description")} defaultValue={role?.description} />
      <div className="grid gap-4 md:grid-cols-2">
        <TextField
          name="runtime"
          label={t("Runtime")}
          placeholder={t("Any")}
          defaultValue={role?.runtime ?? ""}
        />
        <Select
          name="permission"
          label={t("Allowed without approval")}
          options={PERMISSION_LABELS}
          defaultValue={role?.permission ?? "edits"}
        />
        <ModelFields initial={role} />
      </div>
      <TextArea name="instructions" label={t("Instructions")} defaultValue={role?.instructions} />
    </FormDialog>
  );
}
