//! Join tokens. Each one enrolls a single worker.

use belay_protocol::errors::Code;
use belay_protocol::events::Event;
use belay_protocol::ids::{ActorId, OrgId, TokenId};
use belay_protocol::time::Time;

use crate::domain_events::Initiator;
use crate::store::{Scope, Tx, record};
use crate::{Error, Result, keys};

record! {
    JoinToken in "join_tokens" {
        id: TokenId,
        org: OrgId,
        creator: ActorId,
        hash: Vec<u8>,
        expires_at: Time,
        used_at: Option<Time>,
    }
}

pub fn create(
    tx: &Tx,
    initiator: Initiator,
    org: OrgId,
    creator: ActorId,
    secret: &str,
    expires_at: Time,
) -> Result<()> {
    let hash = keys::token_hash(secret);
    tx.insert(&JoinToken {
        id: TokenId::new(),
        org,
        creator,
        hash,
        expires_at,
        used_at: None,
    })?;
    tx.publish(initiator, org, Scope::Org, Event::JoinTokenCreated {});
    Ok(())
}

pub fn revoke_made_by(tx: &Tx, creator: ActorId) -> Result<()> {
    tx.execute("DELETE FROM join_tokens WHERE creator = ?", &[&creator])?;
    Ok(())
}

/// Marks a token as used. Fails if it is unknown, already used or expired.
pub fn redeem(tx: &Tx, secret: &str) -> Result<JoinToken> {
    const NOT_FOUND_HINT: &str = "Create a new one with `belay worker token`.";
    let Some(token) = tx.find::<JoinToken>("WHERE hash = ?", &[&keys::token_hash(secret)])? else {
        return Err(Error::new(
            Code::Unauthenticated,
            format!("This server does not know that join token. {NOT_FOUND_HINT}"),
        ));
    };
    if let Some(at) = token.used_at {
        return Err(Error::new(
            Code::TokenUsed,
            format!("That join token was already used, at {at}. {NOT_FOUND_HINT}"),
        ));
    }
    if token.expires_at <= tx.now {
        return Err(Error::new(
            Code::TokenUsed,
            format!(
                "That join token expired at {}. {NOT_FOUND_HINT}",
                token.expires_at
            ),
        ));
    }
    tx.execute(
        "UPDATE join_tokens SET used_at = ? WHERE id = ?",
        &[&tx.now, &token.id],
    )?;
    Ok(token)
}
