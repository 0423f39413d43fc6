//! How long each mutation holds the writer at its limits, and how that grows with the backlogs.

mod agents;
mod automation;
mod bench;
mod content;
mod people;
mod repositories;
mod tasks;

use self::bench::{Bench, Cost, LATER_WRITES};
use crate::Options;
use crate::report::{Target, print_with_target};
use crate::support::*;

/// These need an identity provider. Each writes a few rows of one account.
const NOT_MEASURED: [&str; 4] = ["start_oidc", "finish_oidc", "link_oidc", "unlink_oidc"];

const MAX_MILLIS: f64 = 100.0;
const MAX_GROWTH: f64 = 2.0;

pub async fn mutations(options: &Options) {
    let size = options.scaled(1000);
    let usual = measure_all(size).await;
    let large = measure_all(size * 10).await;

    println!(
        "  {:<66} {size:>8} {:>8}   steps, and their growth",
        "ms, with backlogs of",
        size * 10
    );
    let mut slowest: f64 = 0.0;
    let mut most_growth: f64 = 0.0;
    for ((entry, usual), (_, large)) in usual.iter().zip(&large) {
        let is_later = entry == LATER_WRITES;
        if is_later && large.writes == 0.0 {
            continue;
        }
        let millis = usual.millis.max(large.millis);
        // A cascade's last write is shorter than the others, which lowers the mean of a few.
        let growth = if is_later {
            1.0
        } else {
            large.steps / usual.steps.max(1.0)
        };
        let shown_growth = if is_later {
            String::new()
        } else {
            format!("{growth:.2}×")
        };
        let missed = if millis >= MAX_MILLIS || growth >= MAX_GROWTH {
            " MISSED"
        } else {
            ""
        };
        println!(
            "  {entry:<66} {:>8.1} {:>8.1} {:>9} {shown_growth:>6}{missed}",
            usual.millis, large.millis, large.steps
        );
        slowest = slowest.max(millis);
        most_growth = most_growth.max(growth);
    }
    print_with_target(
        "the longest write",
        slowest,
        "ms",
        Target::Under(MAX_MILLIS),
    );
    print_with_target(
        "the most growth in steps",
        most_growth,
        "times",
        Target::Under(MAX_GROWTH),
    );
}

async fn measure_all(size: usize) -> Vec<(String, Cost)> {
    let bench = Bench::start(size).await;
    content::measure(&bench).await;
    automation::measure(&bench).await;
    repositories::measure(&bench).await;
    tasks::measure(&bench).await;
    people::measure(&bench).await;
    agents::measure(&bench).await;
    bench.finish(&NOT_MEASURED)
}

/// The longest text of a message or a description. Its words all differ.
fn long_text() -> String {
    text_of(256 * KIB)
}

fn text_of(bytes: usize) -> String {
    let mut text: String = (0..bytes / 4).map(|number| format!("w{number} ")).collect();
    text.truncate(bytes - 1);
    text + "."
}

fn title() -> String {
    text_of(500)
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|number| format!("{prefix}-{number}"))
        .collect()
}

fn labels() -> Vec<String> {
    names("label", 20)
}
