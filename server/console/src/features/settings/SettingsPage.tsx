// The Settings page. Each tab lives in the feature that it configures.
import { RulesTab } from "@/features/approvals/RulesTab";
import { AuditTab } from "@/features/events/AuditTab";
import { AccountTab } from "@/features/identity/AccountTab";
import { MembersTab } from "@/features/identity/MembersTab";
import { TokensTab } from "@/features/identity/TokensTab";
import { NotificationsTab } from "@/features/notifications/NotificationsTab";
import { SecretsTab } from "@/features/secrets/SecretsTab";
import { DeadlinesTab } from "@/features/watchdog/DeadlinesTab";
import { t } from "@/i18n";
import { PageHeader, Tabs } from "@/ui/layout";

export function SettingsPage() {
  return (
    <>
      <PageHeader title={t("Settings")} />
      <Tabs
        label={t("Settings")}
        tabs={[
          { id: "account", label: t("Account"), content: <AccountTab /> },
          { id: "notifications", label: t("Notifications"), content: <NotificationsTab /> },
          { id: "members", label: t("Members"), content: <MembersTab /> },
          { id: "tokens", label: t("[access]Tokens"), content: <TokensTab /> },
          { id: "deadlines", label: t("Deadlines"), content: <DeadlinesTab /> },
          { id: "rules", label: t("Rules"), content: <RulesTab /> },
          { id: "secrets", label: t("Secrets"), content: <SecretsTab /> },
          { id: "audit", label: t("Audit trail"), content: <AuditTab /> },
        ]}
      />
    </>
  );
}
