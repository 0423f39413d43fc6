// The current user's theme, language and sign-in methods.
import { Monitor, Moon, Sun } from "lucide-react";
import { mutateAndRefresh, useApiQuery } from "@/api/cache";
import { useMe } from "@/api/sharedQueries";
import { language, LANGUAGES, setLanguage, t, type Language } from "@/i18n";
import { useStore } from "@/lib/store";
import { theme } from "@/lib/theme";
import { Avatar } from "@/ui/actors";
import { Button } from "@/ui/Button";
import { FormDialog, openDialog } from "@/ui/dialog";
import { NewPasswordField, TextField } from "@/ui/form";
import { Column, Section, SegmentedControl } from "@/ui/layout";
import { showToast } from "@/ui/toast";
import { MEMBER_ROLE_LABELS } from "./MembersTab";
import { OidcAccountSection } from "./oidc";

function PasswordSection({ hasPassword }: { hasPassword: boolean }) {
  const label = hasPassword ? t("Change password") : t("Set a password");
  const dialog = (
    <FormDialog
      title={label}
      submitLabel={t("Save")}
      onSubmit={async ({ raw }) => {
        await mutateAndRefresh("PUT /account/password", {
          password: raw("password"),
          current_password: raw("current") || undefined,
        });
        showToast(t("Saved"));
      }}
    >
      {hasPassword && (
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
  const account = useApiQuery("GET /account", {}).data;
  const languages = Object.entries(LANGUAGES).map(([value, label]) => ({
    value: value as Language,
    label,
  }));
  return (
    <Column>
      <div className="flex items-center gap-4 border-b pb-8">
        <Avatar name={me.name} size="large" />
        <div className="min-w-0">
          <h2 className="truncate text-xl font-semibold tracking-tight">{me.name}</h2>
          <p className="text-muted">
            {[me.role && MEMBER_ROLE_LABELS[me.role], me.organization, `Belay ${me.version}`].join(
              " · ",
            )}
          </p>
        </div>
      </div>
      <Section
        title={t("Theme")}
        action={
          <SegmentedControl
            label={t("Theme")}
            value={useStore(theme)}
            onChange={(next) => theme.set(next)}
            segments={[...THEMES]}
          />
        }
      />
      <Section
        title={t("Language")}
        action={
          <SegmentedControl
            label={t("Language")}
            value={language}
            onChange={setLanguage}
            segments={languages}
          />
        }
      />
      {account && <PasswordSection hasPassword={account.has_password} />}
      {account && <OidcAccountSection identity={account.oidc_identity} />}
    </Column>
  );
}
