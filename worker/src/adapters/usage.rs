//! Arithmetic on tokens and cost, for turning what a CLI reports into deltas.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    /// Without the cached ones.
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
    pub micro_usd: i64,
}

impl Spent {
    /// Reads the counts that `usage` has under these names: input, output, cache read, cache write.
    pub fn tokens(usage: &Value, names: [&str; 4]) -> Self {
        let [input, output, cache_read, cache_write] = names.map(|name| usage[name].as_i64().unwrap_or(0).max(0));
        Spent { input, output, cache_read, cache_write, micro_usd: 0 }
    }

    pub fn dollars(amount: &Value) -> Self {
        Spent { micro_usd: (amount.as_f64().unwrap_or(0.0).max(0.0) * 1e6).round() as i64, ..Spent::default() }
    }

    fn zip(self, other: Self, each: impl Fn(i64, i64) -> i64) -> Self {
        Spent {
            input: each(self.input, other.input),
            output: each(self.output, other.output),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
            micro_usd: each(self.micro_usd, other.micro_usd),
        }
    }
}

impl Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, i64::saturating_add)
    }
}

/// Each count stops at zero, since nothing that was reported can be taken back.
impl Sub for Spent {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, |mine, theirs| mine.saturating_sub(theirs).max(0))
    }
}
