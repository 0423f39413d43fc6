//! One-time sign-in links. Only whoever holds the data folder can make one.

use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::ids::ActorId;
use belay_protocol::time::Time;
use belay_protocol::tokens::LINK_PREFIX;

use crate::store::{Db, Tx, record};
use crate::{Error, Result, keys};

const LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const REMEDY: &str = "Run `belay sign-in` on the server's machine for a new one.";

record! {
    Link in "sign_in_links" {
        hash: Vec<u8>,
        actor: ActorId,
        expires_at: Time,
        used: bool,
    }
}

/// Returns the link's code. It replaces the person's earlier link, which may linger in a terminal or a log.
pub fn create(tx: &Tx, actor: ActorId) -> Result<String> {
    let code = keys::random_token(LINK_PREFIX);
    tx.execute("DELETE FROM sign_in_links WHERE actor = ?", &[&actor])?;
    tx.insert(&Link { hash: keys::token_hash(&code), actor, expires_at: tx.now + LIFE, used: false })?;
    Ok(code)
}

pub fn by_code(db: &Db, code: &str) -> Result<Link> {
    let unknown = || format!("That sign-in link is unknown, or a newer one has replaced it. {REMEDY}");
    db.find("WHERE hash = ?", &[&keys::token_hash(code.trim())])?
        .ok_or_else(|| Error::new(Code::Unauthenticated, unknown()))
}

pub fn spend(tx: &Tx, link: &Link) -> Result<()> {
    if link.used || link.expires_at <= tx.now {
        let why = if link.used { "was already used" } else { "has expired" };
        return Err(Error::new(Code::TokenSpent, format!("That sign-in link {why}. {REMEDY}")));
    }
    tx.execute("UPDATE sign_in_links SET used = TRUE WHERE hash = ?", &[&link.hash]).map(drop)
}
