//! Personal tokens and browser sessions. Only a hash of each secret is stored.

use std::time::Duration;

use belay_protocol::api::Order;
use belay_protocol::events::Event;
use belay_protocol::ids::{AccountId, ActorId, TokenId};
use belay_protocol::string_enum;
use belay_protocol::time::Time;
use belay_protocol::tokens::{PERSON_PREFIX, SESSION_PREFIX};

use super::actors::Actor;
use crate::db::paging::{PageRequest, RecordPage, Sort};
use crate::domain_events::Initiator;
use crate::store::{Db, Filter, Scope, Tx, record};
use crate::{Result, keys};

pub const SESSION_TTL: Duration = Duration::from_secs(30 * 24 * 60 * 60);

string_enum! {
    TokenKind {
        Personal = "personal",
        Session = "session",
    }
}

record! {
    Token in "tokens" {
        id: TokenId,
        actor: ActorId,
        kind: TokenKind,
        hash: Vec<u8>,
        name: String,
        created_at: Time,
        expires_at: Option<Time>,
    }
}

fn insert(
    tx: &Tx,
    actor: ActorId,
    kind: TokenKind,
    name: String,
    secret: &str,
    expires_at: Option<Time>,
) -> Result<Token> {
    let hash = keys::token_hash(secret);
    let token = Token {
        id: TokenId::new(),
        actor,
        kind,
        hash,
        name,
        created_at: tx.now,
        expires_at,
    };
    tx.insert(&token)?;
    Ok(token)
}

/// Creates a personal token, and returns the record and its secret.
pub fn issue(
    tx: &Tx,
    initiator: Initiator,
    person: &Actor,
    name: String,
    expires_at: Option<Time>,
) -> Result<(Token, String)> {
    let secret = keys::random_token(PERSON_PREFIX);
    tx.publish(
        initiator,
        person.org,
        Scope::Actor(person.id),
        Event::TokenCreated { name: name.clone() },
    );
    Ok((
        insert(
            tx,
            person.id,
            TokenKind::Personal,
            name,
            &secret,
            expires_at,
        )?,
        secret,
    ))
}

/// Creates a browser session and returns its secret.
pub fn create_session(tx: &Tx, initiator: Initiator, person: &Actor) -> Result<String> {
    let secret = keys::random_token(SESSION_PREFIX);
    insert(
        tx,
        person.id,
        TokenKind::Session,
        String::new(),
        &secret,
        Some(tx.now + SESSION_TTL),
    )?;
    tx.publish(
        initiator,
        person.org,
        Scope::Actor(person.id),
        Event::SignedIn {},
    );
    Ok(secret)
}

pub fn by_secret(db: &Db, secret: &str) -> Result<Option<Token>> {
    db.find("WHERE hash = ?", &[&keys::token_hash(secret)])
}

pub fn find_for_actor(db: &Db, actor: ActorId, id: TokenId) -> Result<Option<Token>> {
    db.find("WHERE id = ? AND actor = ?", &[&id, &actor])
}

/// Finds a session, unless it has expired by `now`.
pub fn find_active_session(db: &Db, id: TokenId, now: Time) -> Result<Option<Token>> {
    db.find("WHERE id = ? AND expires_at > ?", &[&id, &now])
}

/// Lists a person's personal tokens, newest first.
pub fn list_personal(
    db: &Db,
    actor: ActorId,
    page: &PageRequest<TokenId>,
) -> Result<RecordPage<Token>> {
    let filter = Filter::with_first(actor).and("actor = ?1 AND kind = 'personal'");
    page.list(
        db,
        filter,
        Sort::by("id", Order::Desc, |token: &Token| token.id),
    )
}

pub fn all_for_actor(db: &Db, actor: ActorId) -> Result<Vec<Token>> {
    db.all("WHERE actor = ?", &[&actor])
}

/// Returns the account's sessions in all of its organizations.
pub fn sessions_for_account(db: &Db, account: AccountId) -> Result<Vec<Token>> {
    db.all(
        "WHERE kind = 'session' AND actor IN (SELECT actor FROM memberships WHERE account = ?)",
        &[&account],
    )
}

/// Deletes a token. The event also wakes the token's open streams, which then see that it is
/// revoked.
pub fn revoke(tx: &Tx, initiator: Initiator, token: &Token) -> Result<()> {
    tx.execute("DELETE FROM tokens WHERE id = ?", &[&token.id])?;
    let event = match token.kind {
        TokenKind::Personal => Event::TokenRevoked {
            name: token.name.clone(),
        },
        TokenKind::Session => Event::SignedOut {},
    };
    tx.publish(
        initiator,
        tx.get::<Actor>(token.actor)?.org,
        Scope::Actor(token.actor),
        event,
    );
    Ok(())
}

/// Deletes expired sessions. An expired personal token stays in its owner's list until they revoke
/// it.
pub fn prune(tx: &Tx, before: Time, limit: u32) -> Result<usize> {
    let sql = "DELETE FROM tokens WHERE id IN (SELECT id FROM tokens WHERE kind = 'session' AND expires_at < ? LIMIT ?)";
    tx.execute(sql, &[&before, &limit])
}
