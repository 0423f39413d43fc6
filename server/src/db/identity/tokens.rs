//! People's personal tokens and browser sessions, of which only a hash is kept.

use std::time::Duration;

use belay_protocol::events::Event;
use belay_protocol::ids::{AccountId, ActorId, TokenId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;
use belay_protocol::tokens::{PERSON_PREFIX, SESSION_PREFIX};

use super::actors::Actor;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};
use crate::{Result, keys};

pub const SESSION_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

string_enum! {
    Kind {
        Personal = "personal",
        Session = "session",
    }
}

record! {
    Token in "tokens" {
        id: TokenId,
        actor: ActorId,
        kind: Kind,
        hash: Vec<u8>,
        name: String,
        created_at: Time,
        expires_at: Option<Time>,
    }
}

fn insert(tx: &Tx, actor: ActorId, kind: Kind, name: String, secret: &str, expires_at: Option<Time>) -> Result<Token> {
    let hash = keys::token_hash(secret);
    let token = Token { id: TokenId::random(), actor, kind, hash, name, created_at: tx.now, expires_at };
    tx.insert(&token)?;
    Ok(token)
}

/// Returns the row, and the secret that is stored nowhere.
pub fn issue(
    tx: &Tx,
    initiator: Initiator,
    person: &Actor,
    name: String,
    expires_at: Option<Time>,
) -> Result<(Token, String)> {
    let secret = keys::random_token(PERSON_PREFIX);
    tx.publish(initiator, person.org, Scope::Actor(person.id), Event::TokenCreated { name: name.clone() });
    Ok((insert(tx, person.id, Kind::Personal, name, &secret, expires_at)?, secret))
}

/// Returns the session's secret.
pub fn open_session(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<String> {
    let secret = keys::random_token(SESSION_PREFIX);
    insert(tx, person.id, Kind::Session, String::new(), &secret, Some(tx.now + SESSION_LIFE))?;
    tx.publish(initiator, person.org, Scope::Actor(person.id), Event::SignedIn {});
    Ok(secret)
}

pub fn by_secret(db: &Db, secret: &str) -> Result<Option<Token>> {
    db.find("WHERE hash = ?", &[&keys::token_hash(secret)])
}

pub fn of(db: &Db, actor: ActorId) -> Result<Vec<Token>> {
    db.all("WHERE actor = ?", &[&actor])
}

/// In every organization.
pub fn sessions_of(db: &Db, account: AccountId) -> Result<Vec<Token>> {
    db.all("WHERE kind = 'session' AND actor IN (SELECT actor FROM memberships WHERE account = ?)", &[&account])
}

/// The event also wakes the streams that the token has open, which then find it gone.
pub fn revoke(tx: &Tx, initiator: Initiator, token: &Token) -> Result<()> {
    tx.execute("DELETE FROM tokens WHERE id = ?", &[&token.id])?;
    let event = match token.kind {
        Kind::Personal => Event::TokenRevoked { name: token.name.clone() },
        Kind::Session => Event::SignedOut {},
    };
    tx.publish(initiator, tx.get::<Actor>(token.actor)?.org, Scope::Actor(token.actor), event);
    Ok(())
}

/// An expired personal token stays in its owner's list until they revoke it.
pub fn prune(tx: &Tx, step: u32) -> Result<usize> {
    let sql =
        "DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE kind = 'session' AND expires_at < ? LIMIT ?)";
    tx.execute(sql, &[&tx.now, &step])
}
