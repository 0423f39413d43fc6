//! Accounts: a person across organizations, with the name and the password that they sign in with.

use belay_protocol::errors::Code;
use belay_protocol::ids::{AccountId, ActorId};

use crate::store::{Db, Tx, record};
use crate::{Error, Result};

record! {
    Account in "accounts" {
        id: AccountId,
        name: String,
        /// An argon2 hash. A server's first owner, and a person being recovered, have none until they choose one.
        password: Option<String>,
    }
}

pub fn create(tx: &Tx, name: String, password: Option<String>) -> Result<Account> {
    if by_name(tx, &name)?.is_some() {
        return Err(Error::new(Code::NameTaken, format!("There is already an account `{name}`.")));
    }
    let account = Account { id: AccountId::random(), name, password };
    tx.insert(&account)?;
    Ok(account)
}

pub fn by_name(db: &Db, name: &str) -> Result<Option<Account>> {
    db.find("WHERE name = ?", &[&name])
}

/// The account of a present member.
pub fn of(db: &Db, person: ActorId) -> Result<Account> {
    db.get(db.value::<AccountId>("SELECT account FROM memberships WHERE actor = ?", &[&person])?)
}

pub fn set_password(tx: &Tx, account: AccountId, hash: Option<&str>) -> Result<()> {
    tx.execute("UPDATE accounts SET password = ? WHERE id = ?", &[&hash, &account]).map(drop)
}
