// The menu behind the organization's name: settings, switching organizations, and signing out.
import { useNavigate } from "@tanstack/react-router";
import { Building2, ChevronDown, LogOut, Plus, Settings } from "lucide-react";
import { useApiQuery } from "@/api/cache";
import { mutateWithRetry } from "@/api/client";
import { useMe } from "@/api/sharedQueries";
import { signOut, switchOrganization } from "@/features/identity/session";
import { t } from "@/i18n";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NameField } from "@/ui/form";
import logo from "@/ui/logo.svg";
import { Menu } from "@/ui/Menu";

const newOrganizationDialog = (
  <FormDialog
    title={t("New organization")}
    description={t("It shares nothing with this one.")}
    submitLabel={t("Create organization")}
    onSubmit={async ({ text }) => {
      const { name } = await mutateWithRetry("POST /organizations", { name: text("name") });
      await switchOrganization(name);
    }}
  >
    <NameField />
  </FormDialog>
);

export function AccountMenu() {
  const navigate = useNavigate();
  const me = useMe();
  const account = useApiQuery("GET /account", {}).data;
  const otherOrganizations =
    account?.organizations.filter((organization) => !organization.current) ?? [];
  return (
    <Menu
      trigger={
        <button
          type="button"
          className="flex h-8 max-w-full items-center gap-2 self-start rounded-md px-2 text-base font-semibold hover:bg-active aria-expanded:bg-active max-md:h-11"
        >
          <img src={logo} alt="" className="size-5" />
          <span className="truncate">{me.organization}</span>
          <ChevronDown className="size-3.5! text-muted" />
        </button>
      }
      actions={[
        { label: t("Settings"), icon: Settings, run: () => navigate({ to: "/settings" }) },
        ...otherOrganizations.map(({ name }) => ({
          label: t("Switch to {name}", { name }),
          icon: Building2,
          run: () => switchOrganization(name),
        })),
        account?.may_create_organizations === true && {
          label: t("New organization"),
          icon: Plus,
          run: () => openDialog(newOrganizationDialog),
        },
        {
          label: t("Sign out {name}", { name: me.name }),
          icon: LogOut,
          run: () => signOut(me.id),
        },
      ]}
    />
  );
}
