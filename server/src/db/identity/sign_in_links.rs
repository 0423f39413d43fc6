//! One-time sign-in links. Creating one needs access to the data folder.

use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;
use belay_protocol::time::Time;
use belay_protocol::tokens::LINK_PREFIX;

use crate::store::{Db, Tx, record};
use crate::{Error, Result, keys};

const LINK_TTL: Duration = Duration::from_secs(24 * 60 * 60);
const NOT_FOUND_HINT: &str = "Run `belay sign-in` on the server's machine for a new one.";

record! {
    SignInLink in "sign_in_links" {
        hash: Vec<u8>,
        actor: ActorId,
        expires_at: Time,
        used: bool,
    }
}

/// Creates a link and returns its code. This deletes the person's earlier link, which may still be
/// visible in a terminal or a log.
pub fn create(tx: &Tx, actor: ActorId) -> Result<String> {
    let code = keys::random_token(LINK_PREFIX);
    tx.execute("DELETE FROM sign_in_links WHERE actor = ?", &[&actor])?;
    tx.insert(&SignInLink {
        hash: keys::token_hash(&code),
        actor,
        expires_at: tx.now + LINK_TTL,
        used: false,
    })?;
    Ok(code)
}

pub fn by_code(db: &Db, code: &str) -> Result<SignInLink> {
    let unknown = || {
        format!("That sign-in link is unknown, or a newer one has replaced it. {NOT_FOUND_HINT}")
    };
    db.find("WHERE hash = ?", &[&keys::token_hash(code.trim())])?
        .ok_or_else(|| Error::new(Code::Unauthenticated, unknown()))
}

/// Marks the link as used. Fails if it was already used or has expired.
pub fn redeem(tx: &Tx, link: &SignInLink) -> Result<()> {
    if link.used || link.expires_at <= tx.now {
        let reason = if link.used {
            "was already used"
        } else {
            "has expired"
        };
        return Err(Error::new(
            Code::TokenUsed,
            format!("That sign-in link {reason}. {NOT_FOUND_HINT}"),
        ));
    }
    tx.execute(
        "UPDATE sign_in_links SET used = TRUE WHERE hash = ?",
        &[&link.hash],
    )?;
    Ok(())
}
