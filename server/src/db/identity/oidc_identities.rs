//! Links between accounts and OpenID Connect identities. Only the issuer and the subject identify a
//! person, because user names and email addresses can be reassigned.

use belay_protocol::events::Event;
use belay_protocol::ids::AccountId;

use super::accounts;
use super::actors::Actor;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};
use crate::{Error, Result};

record! {
    OidcIdentity in "identities" {
        issuer: String,
        subject: String,
        /// None once the person has been removed from their last organization.
        account: Option<AccountId>,
        /// The person's email address or name at the provider, for display.
        label: String,
    }
}

pub fn find(db: &Db, issuer: &str, subject: &str) -> Result<Option<OidcIdentity>> {
    db.find("WHERE issuer = ? AND subject = ?", &[&issuer, &subject])
}

pub fn find_for_account(db: &Db, account: AccountId) -> Result<Option<OidcIdentity>> {
    db.find("WHERE account = ?", &[&account])
}

/// Links an identity to a person's account, replacing any identity that the account had.
pub fn link(
    tx: &Tx,
    initiator: Initiator,
    person: &Actor,
    issuer: &str,
    subject: &str,
    label: &str,
) -> Result<()> {
    let account = accounts::get_for_member(tx, person.id)?.id;
    let linked_account = find(tx, issuer, subject)?.and_then(|identity| identity.account);
    if linked_account.is_some_and(|linked| linked != account) {
        return Err(Error::conflict(format!(
            "{label} already signs in to another account. Unlink it there."
        )));
    }
    tx.execute(
        "DELETE FROM identities WHERE account = ? OR (issuer = ? AND subject = ?)",
        &[&account, &issuer, &subject],
    )?;
    tx.insert(&OidcIdentity {
        issuer: issuer.into(),
        subject: subject.into(),
        account: Some(account),
        label: label.into(),
    })?;
    tx.publish(
        initiator,
        person.org,
        Scope::Actor(person.id),
        Event::OidcLinked {
            identity: label.to_owned(),
        },
    );
    Ok(())
}

pub fn unlink(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<()> {
    let account = accounts::get_for_member(tx, person.id)?;
    let deleted = tx.execute("DELETE FROM identities WHERE account = ?", &[&account.id])?;
    if deleted > 0 {
        tx.publish(
            initiator,
            person.org,
            Scope::Actor(person.id),
            Event::OidcUnlinked {},
        );
    }
    Ok(())
}
