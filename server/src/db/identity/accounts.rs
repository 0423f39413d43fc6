//! Accounts. An account is one person across all organizations, with the name and password that
//! they sign in with.

use belay_protocol::errors::Code;
use belay_protocol::ids::{AccountId, ActorId};

use crate::store::{Db, Tx, record};
use crate::{Error, Result};

record! {
    Account in "accounts" {
        id: AccountId,
        name: String,
        /// An argon2 hash. A server's first owner and a recovered account have none until the
        /// person chooses a password.
        password: Option<String>,
    }
}

pub fn create(tx: &Tx, name: String, password: Option<String>) -> Result<Account> {
    if by_name(tx, &name)?.is_some() {
        return Err(Error::new(
            Code::NameTaken,
            format!("There is already an account `{name}`."),
        ));
    }
    let account = Account {
        id: AccountId::new(),
        name,
        password,
    };
    tx.insert(&account)?;
    Ok(account)
}

pub fn find(db: &Db, id: AccountId) -> Result<Option<Account>> {
    db.find("WHERE id = ?", &[&id])
}

pub fn by_name(db: &Db, name: &str) -> Result<Option<Account>> {
    db.find("WHERE name = ?", &[&name])
}

/// Returns the account of a member who has not been removed.
pub fn get_for_member(db: &Db, person: ActorId) -> Result<Account> {
    db.get(db.value::<AccountId>(
        "SELECT account FROM memberships WHERE actor = ?",
        &[&person],
    )?)
}

pub fn set_password(tx: &Tx, account: AccountId, hash: Option<&str>) -> Result<()> {
    tx.execute(
        "UPDATE accounts SET password = ? WHERE id = ?",
        &[&hash, &account],
    )?;
    Ok(())
}
