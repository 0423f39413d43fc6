//! Slows the guessing of passwords. A try is counted before it is checked, so tries made at once gain nothing.

use std::time::Duration;

use belay_protocol::errors::Code;
use belay_protocol::time::Time;

use crate::backoff::doubled;
use crate::keys::Keys;
use crate::store::{Tx, record};
use crate::{Error, Result};

const FREE_TRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
const FORGET_AFTER: Duration = Duration::from_secs(2 * 60 * 60);

record! {
    Tries in "password_tries" {
        name: Vec<u8>,
        tries: u32,
        at: Time,
    }
}

fn wait_after(tries: u32) -> Duration {
    tries.checked_sub(FREE_TRIES).map_or(Duration::ZERO, |beyond| doubled(FIRST_WAIT, beyond, LONGEST_WAIT))
}

fn digest(keys: &Keys, name: &str) -> Vec<u8> {
    keys.digest(name.to_ascii_lowercase().as_bytes())
}

/// Counts a try for a name, known or not, or refuses it.
pub fn count(tx: &Tx, keys: &Keys, name: &str) -> Result<()> {
    let name = digest(keys, name);
    if let Some(earlier) = tx.find::<Tries>("WHERE name = ?", &[&name])? {
        let left = wait_after(earlier.tries).saturating_sub(tx.now.since(earlier.at));
        if !left.is_zero() {
            let seconds = left.as_millis().div_ceil(1000);
            return Err(Error::new(Code::Throttled, format!("Too many wrong passwords. Try again in {seconds} s.")));
        }
    }
    let sql = "INSERT INTO password_tries (name, tries, at) VALUES (?1, 1, ?2)
               ON CONFLICT DO UPDATE SET tries = tries + 1, at = ?2";
    tx.execute(sql, &[&name, &tx.now]).map(drop)
}

pub fn clear(tx: &Tx, keys: &Keys, name: &str) -> Result<()> {
    tx.execute("DELETE FROM password_tries WHERE name = ?", &[&digest(keys, name)]).map(drop)
}

pub fn prune(tx: &Tx, step: u32) -> Result<usize> {
    let sql = "DELETE FROM password_tries WHERE name IN (SELECT name FROM password_tries WHERE at < ? LIMIT ?)";
    tx.execute(sql, &[&(tx.now - FORGET_AFTER), &step])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_its_bound() {
        let waits = [0, 4, 5, 6, 9, 10, u32::MAX].map(|tries| wait_after(tries).as_secs());
        assert_eq!(waits, [0, 0, 30, 60, 480, 900, 900]);
    }
}
