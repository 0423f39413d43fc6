//! Managing an organization's members: their roles, their removal, and invitations.

use std::time::Duration;

use belay_protocol::api::{
    self, Done, InvitationRef, IssuedInvitation, Member, MemberName, NewInvitation, Page, Paging,
    Role, RoleChange,
};
use belay_protocol::limits::MAX_TITLE_CHARS;
use belay_protocol::time::Time;

use crate::api::core::registry::Registry;
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::invitations::{self, Invitation, InvitationOutcome};
use crate::db::identity::members;
use crate::db::paging::PageRequest;
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Tx};
use crate::{Error, Result};

const DEFAULT_TTL_SECONDS: u32 = 7 * 24 * 60 * 60;
const MAX_TTL_SECONDS: u32 = 30 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListMembers>(list);
    registry.command::<api::SetRole>(set_role);
    registry.command::<api::RemoveMember>(remove);
    registry.command::<api::CreateInvitation>(create_invitation);
    registry.query::<api::ListInvitations>(list_invitations);
    registry.command::<api::RevokeInvitation>(revoke_invitation);
}

fn resolve_member(db: &Db, caller: &Caller, name: &str) -> Result<Actor> {
    let found = actors::by_name(db, caller.org(), name)?.filter(|actor| !actor.is_agent());
    found.ok_or_else(|| resolve::not_found("member", name))
}

/// Requires an admin or owner whose own role is at least `role`.
fn require_authority_over(caller: &Caller, role: Option<Role>, action: &str) -> Result<()> {
    if caller.actor.is_admin() && caller.actor.role >= role {
        return Ok(());
    }
    let who = if role == Some(Role::Owner) {
        "an owner"
    } else {
        "an admin"
    };
    Err(Error::forbidden(format!("Only {who} may {action}.")))
}

fn authorize_role_change(caller: &Caller, person: &Actor, role: Role) -> Result<()> {
    require_authority_over(
        caller,
        person.role.max(Some(role)),
        &format!("change the role of {} to {role}", person.name),
    )
}

/// Any member may leave. Removing someone else needs authority over their role.
fn authorize_removal(caller: &Caller, person: &Actor) -> Result<()> {
    if person.id == caller.id() {
        return Ok(());
    }
    require_authority_over(caller, person.role, &format!("remove {}", person.name))
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<Member>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    members::list(db, caller.org(), &page)?.into_page(|person| view(db, caller, person))
}

fn set_role(tx: &Tx, caller: &Caller, input: RoleChange) -> Result<Member> {
    let person = resolve_member(tx, caller, &input.member)?;
    authorize_role_change(caller, &person, input.role)?;
    members::set_role(tx, caller.initiator(), &person, input.role)?;
    view(tx, caller, tx.get(person.id)?)
}

fn remove(tx: &Tx, caller: &Caller, input: MemberName) -> Result<Done> {
    let person = resolve_member(tx, caller, &input.member)?;
    authorize_removal(caller, &person)?;
    members::remove(tx, caller.initiator(), &person)?;
    Ok(Done {})
}

fn view(db: &Db, caller: &Caller, person: Actor) -> Result<Member> {
    let is_changeable = access::is_allowed(members::require_not_last_owner(db, &person))?;
    let is_assignable = |role: &Role| {
        is_changeable
            && person.role != Some(*role)
            && authorize_role_change(caller, &person, *role).is_ok()
    };
    Ok(Member {
        roles: Role::ALL.iter().copied().filter(is_assignable).collect(),
        removable: is_changeable && authorize_removal(caller, &person).is_ok(),
        role: person.role.unwrap_or(Role::Member),
        joined_at: person.created_at,
        name: person.name,
    })
}

fn create_invitation(tx: &Tx, caller: &Caller, input: NewInvitation) -> Result<IssuedInvitation> {
    let role = input.role.unwrap_or(Role::Member);
    require_authority_over(caller, Some(role), "invite an owner")?;
    let ttl = validate::in_range(
        "ttl_seconds",
        input.ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS),
        MAX_TTL_SECONDS,
    )?;
    let note = validate::line("note", &input.note.unwrap_or_default(), MAX_TITLE_CHARS)?;
    let expires_at = tx.now + Duration::from_secs(ttl.into());
    let (invitation, code) = invitations::create(
        tx,
        caller.initiator(),
        &caller.actor,
        role,
        note,
        expires_at,
    )?;
    Ok(IssuedInvitation {
        about: invitation_view(tx, invitation)?,
        link: format!("/invitation#code={code}"),
        code,
    })
}

fn list_invitations(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Invitation>> {
    let page = PageRequest::new(input.limit, input.cursor)?;
    invitations::list(db, caller.org(), &page)?
        .into_page(|invitation| invitation_view(db, invitation))
}

fn revoke_invitation(tx: &Tx, caller: &Caller, input: InvitationRef) -> Result<api::Invitation> {
    let found = invitations::find_in_org(tx, caller.org(), input.invitation)?;
    let invitation =
        found.ok_or_else(|| resolve::not_found("invitation", &input.invitation.to_string()))?;
    invitations::close(
        tx,
        caller.initiator(),
        &invitation,
        InvitationOutcome::Revoked,
    )?;
    invitation_view(tx, tx.get(input.invitation)?)
}

fn invitation_view(db: &Db, invitation: Invitation) -> Result<api::Invitation> {
    Ok(api::Invitation {
        id: invitation.id,
        role: invitation.role,
        state: invitation.state_at(Time::now()),
        inviter: actors::name(db, invitation.inviter)?,
        accepted_by: actors::maybe_name(db, invitation.member)?,
        created_at: invitation.created_at,
        expires_at: invitation.expires_at,
        note: invitation.note,
    })
}
