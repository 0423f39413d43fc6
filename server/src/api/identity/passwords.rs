//! Hashing and verifying passwords. Hashing is slow by design, so only a few hashes run at once,
//! and never on the database writer.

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
static HASH_PERMITS: Semaphore = Semaphore::const_new(2);
/// Limits concurrent attempts, so that a flood uses bounded memory and a bounded share of the
/// database writer. Further attempts are refused.
static VERIFY_PERMITS: Semaphore = Semaphore::const_new(64);

/// Evidence that the caller gave an account's correct password.
pub struct VerifiedPassword(Account);

impl VerifiedPassword {
    /// Returns the account, or fails if its password has changed since the verification.
    pub fn account(&self, db: &Db) -> Result<Account> {
        match accounts::find(db, self.0.id)? {
            Some(current) if current.password == self.0.password => Ok(current),
            _ => Err(wrong_password()),
        }
    }
}

fn wrong_password() -> Error {
    Error::new(Code::WrongPassword, "The name or the password is wrong.")
}

/// Runs `work` on a blocking thread, once a permit is free.
async fn with_hasher<T: Send + 'static>(
    work: impl FnOnce(Argon2) -> T + Send + 'static,
) -> Result<T> {
    let permit = HASH_PERMITS.acquire().await;
    let task = tokio::task::spawn_blocking(move || {
        // The thread holds the permit, because hashing continues even if the request is dropped.
        let _permit = permit;
        work(Argon2::default())
    });
    task.await.map_err(Error::internal)
}

/// Checks a new password's length, and hashes it.
pub async fn hash(password: String) -> Result<String> {
    if !PASSWORD_CHARS.contains(&password.chars().count()) {
        let (min, max) = PASSWORD_CHARS.into_inner();
        return Err(Error::invalid_input(format!(
            "A password must have from {min} to {max} characters."
        )));
    }
    let hash = with_hasher(move |argon2| {
        argon2
            .hash_password(password.as_bytes())
            .map(|hash| hash.to_string())
    })
    .await?;
    hash.map_err(|error| Error::internal(format!("Cannot hash a password: {error}.")))
}

/// Verifies an account's password. An unknown name is throttled, takes as long, and fails in the
/// same way as a wrong password, so that a caller cannot learn which accounts exist.
pub async fn verify(app: &App, name: &str, password: String) -> Result<VerifiedPassword> {
    let Ok(_permit) = VERIFY_PERMITS.try_acquire() else {
        return Err(Error::new(
            Code::Throttled,
            "The server is checking too many passwords. Try again in a moment.",
        ));
    };

    let keys = app.keys.clone();
    let name = name.trim().to_owned();
    let account = app
        .store
        .write(WritePriority::Command, move |tx| {
            throttle::record_attempt(tx, &keys, &name)?;
            accounts::by_name(tx, &name)
        })
        .await?;
    let stored_hash = account
        .as_ref()
        .and_then(|account| PasswordHash::new(account.password.as_ref()?).ok());
    let is_correct = with_hasher(move |argon2| match stored_hash {
        Some(hash) => argon2.verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            std::hint::black_box(argon2.hash_password(password.as_bytes()).is_ok());
            false
        }
    })
    .await?;
    let account = match account {
        Some(account) if is_correct => account,
        _ => return Err(wrong_password()),
    };

    let keys = app.keys.clone();
    let name = account.name.clone();
    app.store
        .write(WritePriority::Command, move |tx| {
            throttle::clear(tx, &keys, &name)
        })
        .await?;
    Ok(VerifiedPassword(account))
}
