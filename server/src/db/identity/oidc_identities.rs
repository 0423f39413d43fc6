//! Who an account is at an OpenID Connect provider. Only the issuer and the subject identify: names and addresses
//! change hands.

use belay_protocol::events::Event;
use belay_protocol::ids::AccountId;

use super::accounts;
use super::actors::Actor;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};
use crate::{Error, Result};

record! {
    Identity in "identities" {
        issuer: String,
        subject: String,
        /// None once the person has been removed from their last organization.
        account: Option<AccountId>,
        /// What the provider called them, for showing.
        label: String,
    }
}

pub fn find(db: &Db, issuer: &str, subject: &str) -> Result<Option<Identity>> {
    db.find("WHERE issuer = ? AND subject = ?", &[&issuer, &subject])
}

pub fn of(db: &Db, account: AccountId) -> Result<Option<Identity>> {
    db.find("WHERE account = ?", &[&account])
}

/// Gives an identity to a person's account, in place of any that it had.
pub fn link(tx: &Tx, initiator: Initiator, person: &Actor, issuer: &str, subject: &str, label: &str) -> Result<()> {
    let account = accounts::of(tx, person.id)?.id;
    if find(tx, issuer, subject)?.and_then(|known| known.account).is_some_and(|holder| holder != account) {
        return Err(Error::conflict(format!("{label} already signs in to another account. Unlink it there.")));
    }
    tx.execute(
        "DELETE FROM identities WHERE account = ? OR (issuer = ? AND subject = ?)",
        &[&account, &issuer, &subject],
    )?;
    tx.insert(&Identity {
        issuer: issuer.into(),
        subject: subject.into(),
        account: Some(account),
        label: label.into(),
    })?;
    tx.publish(initiator, person.org, Scope::Actor(person.id), Event::OidcLinked { identity: label.to_owned() });
    Ok(())
}

pub fn unlink(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    if tx.execute("DELETE FROM identities WHERE account = ?", &[&accounts::of(tx, person.id)?.id])? > 0 {
        tx.publish(initiator, person.org, Scope::Actor(person.id), Event::OidcUnlinked {});
    }
    Ok(())
}
