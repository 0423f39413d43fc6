import { change, useAll } from "@/api/cache";
import { useIsAdmin, useMe } from "@/api/directory";
import type { Role } from "@/api/types";
import { t } from "@/i18n";
import { date } from "@/i18n/format";
import { FormDialog, reveal } from "@/ui/dialog";
import { Select, TextField } from "@/ui/form";
import { Column, Section } from "@/ui/layout";
import { Avatar } from "@/ui/people";
import { Picker } from "@/ui/Picker";
import { AddButton, RemoveButton, Rows, Titled } from "@/ui/rows";
import { Loaded } from "@/ui/states";

export const ROLES: Record<Role, string> = { member: t("Member"), admin: t("Admin"), owner: t("Owner") };

function Invite() {
  const { owner: _, ...lesser } = ROLES;
  return (
    <FormDialog
      title={t("Invite someone")}
      action={t("Create link")}
      onSubmit={async ({ text, optional }) => {
        const { link } = await change("POST /invitations", { role: text("role") as Role, note: optional("note") });
        reveal(t("The invitation's link"), new URL(link, location.origin).href);
      }}
    >
      <TextField name="note" label={t("Who is it for?")} hint={t("Only a note to yourself. You send the link.")} />
      <Select name="role" label={t("Role")} options={useMe().role === "owner" ? ROLES : lesser} />
    </FormDialog>
  );
}

function Invitations() {
  return (
    <Section
      title={t("Invitations")}
      description={t("Each link works once.")}
      action={<AddButton label={t("Invite someone")} dialog={<Invite />} />}
    >
      <Loaded query={useAll("GET /invitations", {})}>
        {(invitations) => (
          <Rows none={t("No invitation is waiting.")}>
            {invitations
              .filter((it) => it.state === "pending")
              .map(({ id, note, role, inviter, expires_at }) => (
                <li key={id}>
                  <Titled
                    title={note || t("Invitation")}
                    detail={`${ROLES[role]} · ${inviter} · ${t("expires {date}", { date: date(expires_at) })}`}
                  />
                  <RemoveButton
                    name={note || t("Invitation")}
                    effect={t("Its link stops working.")}
                    remove={() => change("DELETE /invitations/{invitation}", { invitation: id })}
                  />
                </li>
              ))}
          </Rows>
        )}
      </Loaded>
    </Section>
  );
}

export function MembersTab() {
  return (
    <Column>
      <Section title={t("Members")}>
        <Loaded query={useAll("GET /members", {})}>
          {(members) => (
            <Rows>
              {members.map(({ name: member, role, roles, removable, joined_at }) => (
                <li key={member}>
                  <Avatar name={member} size="medium" />
                  <Titled title={member} detail={t("Joined {date}", { date: date(joined_at) })} />
                  <Picker
                    label={t("Role of {name}", { name: member })}
                    look={roles.length > 0 ? "chip" : "inline"}
                    disabled={roles.length === 0}
                    value={role}
                    choices={[role, ...roles].map((value) => ({ value, label: ROLES[value] }))}
                    onPick={(next) => change("PATCH /members/{member}", { member, role: next })}
                  />
                  {removable && (
                    <RemoveButton
                      name={member}
                      effect={t(
                        "They lose access at once, their workers are revoked and their agents stop. What they wrote stays.",
                      )}
                      remove={() => change("DELETE /members/{member}", { member })}
                    />
                  )}
                </li>
              ))}
            </Rows>
          )}
        </Loaded>
      </Section>
      {useIsAdmin() && <Invitations />}
    </Column>
  );
}
