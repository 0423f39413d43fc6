//! Rate-limits password guessing. An attempt is counted before the password is checked, so parallel
//! attempts cannot avoid the limit.

use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::time::Time;

use crate::backoff::doubled;
use crate::keys::Keys;
use crate::store::{Tx, record};
use crate::{Error, Result};

const FREE_ATTEMPTS: u32 = 5;
const INITIAL_DELAY: Duration = Duration::from_secs(30);
const MAX_DELAY: Duration = Duration::from_secs(15 * 60);
const RETENTION: Duration = Duration::from_secs(2 * 60 * 60);

record! {
    /// `name` is a keyed digest of the account name.
    PasswordAttempts in "password_tries" {
        name: Vec<u8>,
        tries: u32,
        at: Time,
    }
}

fn delay_after(attempts: u32) -> Duration {
    match attempts.checked_sub(FREE_ATTEMPTS) {
        Some(excess) => doubled(INITIAL_DELAY, excess, MAX_DELAY),
        None => Duration::ZERO,
    }
}

fn digest(keys: &Keys, name: &str) -> Vec<u8> {
    keys.digest(name.to_ascii_lowercase().as_bytes())
}

/// Counts an attempt for a name, whether or not such an account exists. Fails if the delay after
/// the previous attempt has not passed.
pub fn record_attempt(tx: &Tx, keys: &Keys, name: &str) -> Result<()> {
    let name = digest(keys, name);
    if let Some(earlier) = tx.find::<PasswordAttempts>("WHERE name = ?", &[&name])? {
        let remaining = delay_after(earlier.tries).saturating_sub(tx.now.since(earlier.at));
        if !remaining.is_zero() {
            let seconds = remaining.as_millis().div_ceil(1000);
            return Err(Error::new(
                Code::Throttled,
                format!("Too many wrong passwords. Try again in {seconds} s."),
            ));
        }
    }
    let sql = "INSERT INTO password_tries (name, tries, at) VALUES (?1, 1, ?2)
               ON CONFLICT DO UPDATE SET tries = tries + 1, at = ?2";
    tx.execute(sql, &[&name, &tx.now])?;
    Ok(())
}

pub fn clear(tx: &Tx, keys: &Keys, name: &str) -> Result<()> {
    tx.execute(
        "DELETE FROM password_tries WHERE name = ?",
        &[&digest(keys, name)],
    )?;
    Ok(())
}

pub fn prune(tx: &Tx, limit: u32) -> Result<usize> {
    let sql = "DELETE FROM password_tries WHERE name IN (SELECT name FROM password_tries WHERE at < ? LIMIT ?)";
    tx.execute(sql, &[&(tx.now - RETENTION), &limit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_its_bound() {
        let delays = [0, 4, 5, 6, 9, 10, u32::MAX].map(|tries| delay_after(tries).as_secs());
        assert_eq!(delays, [0, 0, 30, 60, 480, 900, 900]);
    }
}
