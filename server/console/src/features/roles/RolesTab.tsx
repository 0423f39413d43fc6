// The list of roles. A role is a template for agents.
import { Link } from "@tanstack/react-router";
import { useRoles } from "@/api/sharedQueries";
import { t } from "@/i18n";
import { roleLink } from "@/lib/links";
import { Chip } from "@/ui/indicators";
import { Column, Section } from "@/ui/layout";
import { AddButton } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";
import { RoleDialog } from "./RoleDialog";

export function RolesTab() {
  return (
    <Column>
      <Section
        title={t("Roles")}
        description={t("A new agent gets a copy of its role's instructions, settings and skills.")}
        action={<AddButton label={t("New role")} dialog={<RoleDialog />} />}
      >
        <QueryResult query={useRoles()}>
          {(roles) => (
            <div className="grid gap-3 md:grid-cols-2">
              {roles.map(({ name, description, built_in }) => (
                <Link
                  key={name}
                  {...roleLink(name)}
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
        </QueryResult>
      </Section>
    </Column>
  );
}
