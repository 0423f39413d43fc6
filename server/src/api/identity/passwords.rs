//! Hashing and checking passwords. That is slow by design, so it happens a few at a time, and never on the writer.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use belay_protocol::errors::Code;
use belay_protocol::limits::PASSWORD_CHARS;
use tokio::sync::Semaphore;

use crate::app::App;
use crate::db::identity::accounts::{self, Account};
use crate::db::identity::throttle;
use crate::store::{Db, WritePriority};
use crate::{Error, Result};

/// Each hash takes 19 MiB.
static HASHING: Semaphore = Semaphore::const_new(2);
/// Tries beyond these are refused, so that a flood of them takes bounded memory and a bounded share of the writer.
static CHECKING: Semaphore = Semaphore::const_new(64);

/// That somebody knew an account's password.
pub struct Proof(Account);

impl Proof {
    /// The account, unless its password has changed since.
    pub fn account(&self, db: &Db) -> Result<Account> {
        let now = db.find::<Account>("WHERE id = ?", &[&self.0.id])?;
        now.filter(|now| now.password == self.0.password).ok_or_else(wrong)
    }
}

fn wrong() -> Error {
    Error::new(Code::WrongPassword, "The name or the password is wrong.")
}

async fn slowly<T: Send + 'static>(work: impl FnOnce(Argon2) -> T + Send + 'static) -> Result<T> {
    let turn = HASHING.acquire().await;
    let done = tokio::task::spawn_blocking(move || (work(Argon2::default()), turn).0).await;
    done.map_err(|error| Error::internal(format!("Cannot hash a password: {error}.")))
}

/// Checks that a new password is fit, and hashes it.
pub async fn hash(password: String) -> Result<String> {
    if !PASSWORD_CHARS.contains(&password.chars().count()) {
        let (least, most) = PASSWORD_CHARS.into_inner();
        return Err(Error::invalid_input(format!("A password is from {least} to {most} characters.")));
    }
    let hash = slowly(move |argon2| argon2.hash_password(password.as_bytes()).map(|hash| hash.to_string())).await?;
    hash.map_err(|error| Error::internal(format!("Cannot hash a password: {error}.")))
}

impl App {
    /// A name that is unknown is counted, takes as long and is refused just like a wrong password.
    pub async fn prove(&self, name: &str, password: String) -> Result<Proof> {
        let busy = |_| Error::new(Code::Throttled, "The server is checking too many passwords. Try again in a moment.");
        let _place = CHECKING.try_acquire().map_err(busy)?;

        let (keys, name) = (self.keys.clone(), name.trim().to_owned());
        let counted = self.store.write(WritePriority::Command, move |tx| {
            throttle::count(tx, &keys, &name)?;
            accounts::by_name(tx, &name)
        });
        let account = counted.await?;
        let stored = account.as_ref().and_then(|account| PasswordHash::new(account.password.as_ref()?).ok());
        let right = slowly(move |argon2| match stored {
            Some(stored) => argon2.verify_password(password.as_bytes(), &stored).is_ok(),
            None => {
                std::hint::black_box(argon2.hash_password(password.as_bytes()).is_ok());
                false
            }
        });
        let right = right.await?;
        let account = account.filter(|_| right).ok_or_else(wrong)?;

        let (keys, name) = (self.keys.clone(), account.name.clone());
        self.store.write(WritePriority::Command, move |tx| throttle::clear(tx, &keys, &name)).await?;
        Ok(Proof(account))
    }
}
