// The organization's name, which opens the ways to another one and out.
import { useNavigate } from "@tanstack/react-router";
import { Building2, ChevronDown, LogOut, Plus, Settings } from "lucide-react";
import { useRead } from "@/api/cache";
import { mutate } from "@/api/client";
import { useMe } from "@/api/directory";
import { t } from "@/i18n";
import { saved } from "@/lib/store";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NameField } from "@/ui/form";
import logo from "@/ui/logo.svg";
import { Menu } from "@/ui/Menu";

/** The session is shared by every tab, so the others start afresh too. */
function restartAt(path: string) {
  saved.set("session-changed", Date.now());
  location.assign(path);
}
addEventListener("storage", ({ key }) => key === "belay.session-changed" && location.assign("/"));

const switchTo = (organization: string) => mutate("POST /account/switch", { organization }).then(() => restartAt("/"));

const newOrganization = (
  <FormDialog
    title={t("New organization")}
    description={t("It shares nothing with this one.")}
    action={t("Create organization")}
    onSubmit={async ({ text }) => switchTo((await mutate("POST /organizations", { name: text("name") })).name)}
  >
    <NameField />
  </FormDialog>
);

export function AccountMenu() {
  const navigate = useNavigate();
  const me = useMe();
  const account = useRead("GET /account", {}).data;
  const others = account?.organizations.filter((it) => !it.current) ?? [];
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
        ...others.map(({ name }) => ({
          label: t("Switch to {name}", { name }),
          icon: Building2,
          run: () => switchTo(name),
        })),
        account?.may_create_organizations === true && {
          label: t("New organization"),
          icon: Plus,
          run: () => openDialog(newOrganization),
        },
        {
          label: t("Sign out {name}", { name: me.name }),
          icon: LogOut,
          run: () => mutate("POST /sign-out", {}).then(() => restartAt("/sign-in")),
        },
      ]}
    />
  );
}
