//! Arithmetic on tokens and cost, for turning what a CLI reports into deltas.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UsageCounts {
    /// Excludes cached tokens.
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
    pub micro_usd: i64,
}

/// Whether reported usage counts everything that the CLI used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    Complete,
    Partial,
}

impl UsageCounts {
    /// Reads the counts that `usage` has under these names: input, output, cache read, cache write.
    pub fn from_tokens(usage: &Value, names: [&str; 4]) -> Self {
        let [input, output, cache_read, cache_write] =
            names.map(|name| usage[name].as_i64().unwrap_or(0).max(0));
        UsageCounts {
            input,
            output,
            cache_read,
            cache_write,
            micro_usd: 0,
        }
    }

    pub fn from_dollars(amount: &Value) -> Self {
        UsageCounts {
            micro_usd: (amount.as_f64().unwrap_or(0.0).max(0.0) * 1e6).round() as i64,
            ..UsageCounts::default()
        }
    }

    fn combine(self, other: Self, operation: impl Fn(i64, i64) -> i64) -> Self {
        UsageCounts {
            input: operation(self.input, other.input),
            output: operation(self.output, other.output),
            cache_read: operation(self.cache_read, other.cache_read),
            cache_write: operation(self.cache_write, other.cache_write),
            micro_usd: operation(self.micro_usd, other.micro_usd),
        }
    }
}

impl Add for UsageCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, i64::saturating_add)
    }
}

/// Each count stops at zero, because reported usage cannot be taken back.
impl Sub for UsageCounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |left, right| left.saturating_sub(right).max(0))
    }
}
