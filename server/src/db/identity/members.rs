//! The members of an organization and their roles. An organization always has at least one owner.

use belay_protocol::api::{ActorStatus, Order, Role};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{AccountId, OrgId};

use super::accounts::{self, Account};
use super::actors::{self, Actor};
use super::{invitations, tokens};
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Filter, Scope, Tx};
use crate::{Error, Result};

pub fn join(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    account: &Account,
    role: Role,
) -> Result<Actor> {
    let person = actors::create(tx, org, account.name.clone(), Some(role))?;
    tx.execute(
        "INSERT INTO memberships (actor, account) VALUES (?, ?)",
        &[&person.id, &account.id],
    )?;
    tx.publish(
        initiator,
        org,
        Scope::Org,
        Event::MemberJoined {
            member: person.name.clone(),
            role,
        },
    );
    Ok(person)
}

/// Returns the account's actor in each of its organizations, in the order of joining.
pub fn list_for_account(db: &Db, account: AccountId) -> Result<Vec<Actor>> {
    db.all(
        "WHERE id IN (SELECT actor FROM memberships WHERE account = ?) ORDER BY rowid",
        &[&account],
    )
}

/// Lists the people in an organization, by name.
pub fn list(db: &Db, org: OrgId, page: &PageRequest<String>) -> Result<RecordPage<Actor>> {
    let filter =
        Filter::with_first(org).and("org = ?1 AND status != 'removed' AND kind = 'person'");
    page.list(
        db,
        filter,
        Sort::by("name", Order::Asc, |person: &Actor| person.name.clone()),
    )
}

/// Returns an organization's owners, in the order of joining.
pub fn list_owners(db: &Db, org: OrgId) -> Result<Vec<Actor>> {
    db.all(
        "WHERE org = ? AND status != 'removed' AND role = 'owner' ORDER BY rowid",
        &[&org],
    )
}

pub fn require_not_last_owner(db: &Db, person: &Actor) -> Result<()> {
    if list_owners(db, person.org)?
        .iter()
        .all(|owner| owner.id == person.id)
    {
        return Err(Error::new(
            Code::LastOwner,
            format!(
                "{} is the last owner. Make someone else an owner first.",
                person.name
            ),
        ));
    }
    Ok(())
}

pub fn set_role(tx: &Tx, initiator: Initiator, person: &Actor, role: Role) -> Result<()> {
    if person.role == Some(role) {
        return Ok(());
    }
    require_not_last_owner(tx, person)?;
    tx.execute(
        "UPDATE actors SET role = ? WHERE id = ?",
        &[&role, &person.id],
    )?;
    tx.publish(
        initiator,
        person.org,
        Scope::Org,
        Event::MemberRoleChanged {
            member: person.name.clone(),
            role,
        },
    );
    invitations::revoke_unauthorized(tx, initiator, person.id, Some(role))
}

/// Removes a member, and revokes their tokens, invitations and sign-in links. If this was the
/// account's last organization, the account is deleted too, which frees its name.
pub fn remove(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    require_not_last_owner(tx, person)?;
    for token in tokens::all_for_actor(tx, person.id)? {
        tokens::revoke(tx, initiator, &token)?;
    }
    invitations::revoke_unauthorized(tx, initiator, person.id, None)?;
    tx.execute("DELETE FROM sign_in_links WHERE actor = ?", &[&person.id])?;

    let account = accounts::get_for_member(tx, person.id)?.id;
    tx.execute("DELETE FROM memberships WHERE actor = ?", &[&person.id])?;
    if list_for_account(tx, account)?.is_empty() {
        tx.execute("DELETE FROM accounts WHERE id = ?", &[&account])?;
    }
    actors::set_status(tx, person.id, ActorStatus::Removed)?;
    tx.publish(
        initiator,
        person.org,
        Scope::Org,
        Event::MemberRemoved {
            member: person.name.clone(),
            member_id: person.id,
        },
    );
    tx.emit(initiator, DomainEvent::MemberRemoved(person.id));
    Ok(())
}
