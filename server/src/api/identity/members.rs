//! Roles, removal and invitations.

use std::time::Duration;

use belay_protocol::api::{
    self, Done, InvitationRef, IssuedInvitation, Member, MemberName, NewInvitation, Order, Page, Paging, Role,
    RoleChange,
};
use belay_protocol::limits::TITLE_CHARS;
use belay_protocol::time::Time;

use crate::api::core::registry::Registry;
use crate::db::identity::actors::{self, Actor};
use crate::db::identity::invitations::{self, End, Invitation};
use crate::db::identity::members;
use crate::db::paging::{PageRequest, Sort};
use crate::services::authz::access;
use crate::services::authz::caller::Caller;
use crate::services::{resolve, validate};
use crate::store::{Db, Filter, Tx};
use crate::{Error, Result};

const DEFAULT_TTL_SECONDS: u32 = 7 * 24 * 60 * 60;
const LONGEST_TTL_SECONDS: u32 = 30 * 24 * 60 * 60;

pub fn register(registry: &mut Registry) {
    registry.query::<api::ListMembers>(list);
    registry.command::<api::SetRole>(set_role);
    registry.command::<api::RemoveMember>(remove);
    registry.command::<api::CreateInvitation>(invite);
    registry.query::<api::ListInvitations>(list_invitations);
    registry.command::<api::RevokeInvitation>(revoke);
}

fn person(db: &Db, caller: &Caller, name: &str) -> Result<Actor> {
    let found = actors::by_name(db, caller.org(), name)?.filter(|actor| !actor.is_agent());
    found.ok_or_else(|| resolve::missing("member", name))
}

/// Admins and owners deal in the roles up to their own.
fn must_rank(caller: &Caller, role: Option<Role>, what: &str) -> Result<()> {
    if caller.actor.is_admin() && caller.actor.role >= role {
        return Ok(());
    }
    let who = if role == Some(Role::Owner) { "an owner" } else { "an admin" };
    Err(Error::forbidden(format!("Only {who} may {what}.")))
}

fn may_give(caller: &Caller, person: &Actor, role: Role) -> Result<()> {
    must_rank(caller, person.role.max(Some(role)), &format!("change the role of {} to {role}", person.name))
}

fn may_remove(caller: &Caller, person: &Actor) -> Result<()> {
    if person.id == caller.id() { Ok(()) } else { must_rank(caller, person.role, &format!("remove {}", person.name)) }
}

fn list(db: &Db, caller: &Caller, input: Paging) -> Result<Page<Member>> {
    let filter = Filter::with_first(caller.org()).and("org = ?1 AND status != 'removed' AND kind = 'person'");
    let by_name = Sort::by("name", Order::Asc, |person: &Actor| person.name.clone());
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, by_name)?.into_page(|person| view(db, caller, person))
}

fn set_role(tx: &Tx, caller: &Caller, input: RoleChange) -> Result<Member> {
    let person = person(tx, caller, &input.member)?;
    may_give(caller, &person, input.role)?;
    members::set_role(tx, caller.initiator(), &person, input.role)?;
    view(tx, caller, tx.get(person.id)?)
}

fn remove(tx: &Tx, caller: &Caller, input: MemberName) -> Result<Done> {
    let person = person(tx, caller, &input.member)?;
    may_remove(caller, &person)?;
    members::remove(tx, caller.initiator(), &person)?;
    Ok(Done {})
}

fn view(db: &Db, caller: &Caller, person: Actor) -> Result<Member> {
    let movable = access::allowed(members::must_not_be_last_owner(db, &person))?;
    let offered = |role: &Role| movable && person.role != Some(*role) && may_give(caller, &person, *role).is_ok();
    Ok(Member {
        roles: Role::ALL.iter().copied().filter(offered).collect(),
        removable: movable && may_remove(caller, &person).is_ok(),
        role: person.role.unwrap_or(Role::Member),
        joined_at: person.created_at,
        name: person.name,
    })
}

fn invite(tx: &Tx, caller: &Caller, input: NewInvitation) -> Result<IssuedInvitation> {
    let role = input.role.unwrap_or(Role::Member);
    must_rank(caller, Some(role), "invite an owner")?;
    let ttl = validate::within("ttl_seconds", input.ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS), LONGEST_TTL_SECONDS)?;
    let note = validate::line("note", &input.note.unwrap_or_default(), TITLE_CHARS)?;
    let expires_at = tx.now + Duration::from_secs(ttl.into());
    let (invitation, code) = invitations::create(tx, caller.initiator(), &caller.actor, role, note, expires_at)?;
    Ok(IssuedInvitation { about: invitation_view(tx, invitation)?, link: format!("/invitation#code={code}"), code })
}

fn list_invitations(db: &Db, caller: &Caller, input: Paging) -> Result<Page<api::Invitation>> {
    let filter = Filter::with_first(caller.org()).and("org = ?1");
    let newest_first = Sort::by("id", Order::Desc, |invitation: &Invitation| invitation.id);
    PageRequest::new(input.limit, input.cursor)?.list(db, filter, newest_first)?.into_page(|it| invitation_view(db, it))
}

fn revoke(tx: &Tx, caller: &Caller, input: InvitationRef) -> Result<api::Invitation> {
    let found = tx.find("WHERE id = ? AND org = ?", &[&input.invitation, &caller.org()])?;
    let invitation = found.ok_or_else(|| resolve::missing("invitation", &input.invitation.to_string()))?;
    invitations::end(tx, caller.initiator(), &invitation, End::Revoked)?;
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
