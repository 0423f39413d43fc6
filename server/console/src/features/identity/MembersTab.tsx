// The organization's members and pending invitations.
import { mutateAndRefresh, useFullList } from "@/api/cache";
import { useIsAdmin, useMe } from "@/api/sharedQueries";
import type { Role } from "@/api/types";
import { t } from "@/i18n";
import { formatDate } from "@/i18n/format";
import { Avatar } from "@/ui/actors";
import { FormDialog, openSecretDialog } from "@/ui/dialog";
import { Select, TextField } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { Picker } from "@/ui/Picker";
import { AddButton, RemoveButton, RowList, RowSummary } from "@/ui/RowList";
import { QueryResult } from "@/ui/states";

export const MEMBER_ROLE_LABELS: Record<Role, string> = {
  member: t("Member"),
  admin: t("Admin"),
  owner: t("Owner"),
};

function InviteDialog() {
  const { owner: _, ...nonOwnerRoles } = MEMBER_ROLE_LABELS;
  return (
    <FormDialog
      title={t("Invite someone")}
      submitLabel={t("Create link")}
      onSubmit={async ({ text, optional }) => {
        const { link } = await mutateAndRefresh("POST /invitations", {
          role: text("role") as Role,
          note: optional("note"),
        });
        openSecretDialog(t("Invitation link"), new URL(link, location.origin).href);
      }}
    >
      <TextField
        name="note"
        label={t("Who is it for?")}
        hint={t("A note for your own reference. You send the link yourself.")}
      />
      <Select
        name="role"
        label={t("Role")}
        options={useMe().role === "owner" ? MEMBER_ROLE_LABELS : nonOwnerRoles}
      />
    </FormDialog>
  );
}

function InvitationsSection() {
  return (
    <Section
      title={t("Invitations")}
      description={t("Each link works once.")}
      action={<AddButton label={t("Invite someone")} dialog={<InviteDialog />} />}
    >
      <QueryResult query={useFullList("GET /invitations", {})}>
        {(invitations) => (
          <RowList emptyText={t("No pending invitations.")}>
            {invitations
              .filter((invitation) => invitation.state === "pending")
              .map(({ id, note, role, inviter, expires_at }) => (
                <li key={id}>
                  <RowSummary
                    title={note || t("Invitation")}
                    detail={`${MEMBER_ROLE_LABELS[role]} · ${inviter} · ${t("expires {date}", { date: formatDate(expires_at) })}`}
                  />
                  <RemoveButton
                    name={note || t("Invitation")}
                    consequence={t("The invitation link will stop working.")}
                    onRemove={() =>
                      mutateAndRefresh("DELETE /invitations/{invitation}", { invitation: id })
                    }
                  />
                </li>
              ))}
          </RowList>
        )}
      </QueryResult>
    </Section>
  );
}

export function MembersTab() {
  return (
    <Column>
      <Section title={t("Members")}>
        <QueryResult query={useFullList("GET /members", {})}>
          {(members) => (
            <RowList>
              {members.map(({ name: member, role, roles, removable, joined_at }) => (
                <li key={member}>
                  <Avatar name={member} size="medium" />
                  <RowSummary
                    title={member}
                    detail={t("Joined {date}", { date: formatDate(joined_at) })}
                  />
                  <Picker
                    label={t("Role of {name}", { name: member })}
                    variant={roles.length > 0 ? "chip" : "inline"}
                    disabled={roles.length === 0}
                    value={role}
                    choices={[role, ...roles].map((value) => ({
                      value,
                      label: MEMBER_ROLE_LABELS[value],
                    }))}
                    onPick={(next) =>
                      mutateAndRefresh("PATCH /members/{member}", { member, role: next })
                    }
                  />
                  {removable && (
                    <RemoveButton
                      name={member}
                      consequence={t(
                        "They lose access immediately, their workers are revoked and their agents stop. Everything they wrote is kept.",
                      )}
                      onRemove={() => mutateAndRefresh("DELETE /members/{member}", { member })}
                    />
                  )}
                </li>
              ))}
            </RowList>
          )}
        </QueryResult>
      </Section>
      {useIsAdmin() && <InvitationsSection />}
    </Column>
  );
}
