//! Computes percentiles, and prints each result next to its target.

use std::time::Duration;

use crate::support::{Process, memory_kib};

pub enum Target {
    Under(f64),
    AtLeast(f64),
}

pub fn print_result(measure: &str, value: f64, unit: &str) {
    println!("  {measure:<62} {value:>10.2} {unit}");
}

pub fn print_with_target(measure: &str, value: f64, unit: &str, target: Target) {
    let (met, relation, bound) = match target {
        Target::Under(bound) => (value < bound, "under", bound),
        Target::AtLeast(bound) => (value >= bound, "at least", bound),
    };
    print_result(
        measure,
        value,
        &format!(
            "{unit:<8} {} {relation} {bound}",
            if met { "met:" } else { "MISSED:" }
        ),
    );
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// The clock that bash's `$EPOCHREALTIME` reads, in milliseconds.
pub fn wall_clock() -> f64 {
    millis(std::time::UNIX_EPOCH.elapsed().unwrap())
}

/// Converts a value of `$EPOCHREALTIME` to milliseconds.
pub fn parse_timestamp(text: &str) -> f64 {
    text.parse::<f64>()
        .unwrap_or_else(|_| panic!("`{text}` is not a timestamp"))
        * 1000.0
}

/// The nearest-rank percentile.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

pub fn pss_kib(processes: &[Process]) -> f64 {
    processes
        .iter()
        .map(|process| memory_kib(process.pid, "Pss") as f64)
        .sum()
}
