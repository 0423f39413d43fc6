//! Who belongs to an organization, and in which role. An organization always keeps an owner.

use belay_protocol::api::{ActorStatus, Role};
use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{AccountId, OrgId};

use super::accounts::{self, Account};
use super::actors::{self, Actor};
use super::{invitations, tokens};
use crate::domain_events::{DomainEvent, Initiator};
use crate::store::{Db, Scope, Tx};
use crate::{Error, Result};

pub fn join(tx: &Tx, initiator: Initiator, org: OrgId, account: &Account, role: Role) -> Result<Actor> {
    let person = actors::create(tx, org, account.name.clone(), Some(role))?;
    tx.execute("INSERT INTO memberships (actor, account) VALUES (?, ?)", &[&person.id, &account.id])?;
    tx.publish(initiator, org, Scope::Org, Event::MemberJoined { member: person.name.clone(), role });
    Ok(person)
}

/// Who an account is in each of its organizations, in the order of joining.
pub fn of(db: &Db, account: AccountId) -> Result<Vec<Actor>> {
    db.all("WHERE id IN (SELECT actor FROM memberships WHERE account = ?) ORDER BY rowid", &[&account])
}

/// The longest-standing first.
pub fn owners(db: &Db, org: OrgId) -> Result<Vec<Actor>> {
    db.all("WHERE org = ? AND status != 'removed' AND role = 'owner' ORDER BY rowid", &[&org])
}

pub fn must_not_be_last_owner(db: &Db, person: &Actor) -> Result<()> {
    if owners(db, person.org)?.iter().all(|owner| owner.id == person.id) {
        return Err(Error::new(Code::LastOwner, format!("{} is the last owner. Make another one first.", person.name)));
    }
    Ok(())
}

pub fn set_role(tx: &Tx, initiator: Initiator, person: &Actor, role: Role) -> Result<()> {
    if person.role == Some(role) {
        return Ok(());
    }
    must_not_be_last_owner(tx, person)?;
    tx.execute("UPDATE actors SET role = ? WHERE id = ?", &[&role, &person.id])?;
    tx.publish(initiator, person.org, Scope::Org, Event::MemberRoleChanged { member: person.name.clone(), role });
    invitations::revoke_beyond(tx, initiator, person.id, Some(role))
}

/// Ends everything that lets the person in. An account that belongs nowhere goes too, which frees its name.
pub fn remove(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    must_not_be_last_owner(tx, person)?;
    tokens::of(tx, person.id)?.iter().try_for_each(|token| tokens::revoke(tx, initiator, token))?;
    invitations::revoke_beyond(tx, initiator, person.id, None)?;
    tx.execute("DELETE FROM sign_in_links WHERE actor = ?", &[&person.id])?;

    let account = accounts::of(tx, person.id)?.id;
    tx.execute("DELETE FROM memberships WHERE actor = ?", &[&person.id])?;
    if of(tx, account)?.is_empty() {
        tx.execute("DELETE FROM accounts WHERE id = ?", &[&account])?;
    }
    actors::set_status(tx, person.id, ActorStatus::Removed)?;
    tx.publish(
        initiator,
        person.org,
        Scope::Org,
        Event::MemberRemoved { member: person.name.clone(), member_id: person.id },
    );
    tx.emit(initiator, DomainEvent::MemberRemoved(person.id));
    Ok(())
}
