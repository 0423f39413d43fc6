import { Monitor, Moon, Sun } from "lucide-react";
import { change, useRead } from "@/api/cache";
import { useMe } from "@/api/directory";
import { ProviderSection } from "@/features/auth/provider";
import { language, LANGUAGES, setLanguage, t, type Language } from "@/i18n";
import { useStore } from "@/lib/store";
import { theme } from "@/lib/theme";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NewPasswordField, TextField } from "@/ui/form";
import { Column, Section, Segments } from "@/ui/layout";
import { Avatar } from "@/ui/people";
import { toast } from "@/ui/toast";
import { ROLES } from "./MembersTab";

function Password({ hasOne }: { hasOne: boolean }) {
  const label = hasOne ? t("Change password") : t("Set a password");
  const dialog = (
    <FormDialog
      title={label}
      action={t("Save")}
      onSubmit={async ({ exact }) => {
        await change("PUT /account/password", {
          password: exact("password"),
          current_password: exact("current") || undefined,
        });
        toast(t("Saved"));
      }}
    >
      {hasOne && (
        <TextField
          name="current"
          label={t("Current password")}
          required
          type="password"
          autoComplete="current-password"
        />
      )}
      <NewPasswordField label={t("New password")} />
    </FormDialog>
  );
  return (
    <Section
      title={t("Password")}
      description={t("For signing in from another browser or a phone.")}
      action={<Button onClick={() => openDialog(dialog)}>{label}</Button>}
    />
  );
}

const THEMES = [
  { value: "system", label: t("System"), icon: Monitor },
  { value: "light", label: t("Light"), icon: Sun },
  { value: "dark", label: t("Dark"), icon: Moon },
] as const;

export function AccountTab() {
  const me = useMe();
  const account = useRead("GET /account", {}).data;
  const languages = Object.entries(LANGUAGES).map(([value, label]) => ({ value: value as Language, label }));
  return (
    <Column>
      <div className="flex items-center gap-4 border-b pb-8">
        <Avatar name={me.name} size="large" />
        <div className="min-w-0">
          <h2 className="truncate text-xl font-semibold tracking-tight">{me.name}</h2>
          <p className="text-muted">
            {[me.role && ROLES[me.role], me.organization, `Belay ${me.version}`].join(" · ")}
          </p>
        </div>
      </div>
      <Section
        title={t("Theme")}
        action={
          <Segments
            label={t("Theme")}
            value={useStore(theme)}
            onChange={(next) => theme.set(next)}
            segments={[...THEMES]}
          />
        }
      />
      <Section
        title={t("Language")}
        action={<Segments label={t("Language")} value={language} onChange={setLanguage} segments={languages} />}
      />
      {account && <Password hasOne={account.has_password} />}
      {account && <ProviderSection identity={account.oidc_identity} />}
    </Column>
  );
}
