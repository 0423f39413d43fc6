//! Exponential backoff.

use std::time::Duration;

/// Returns `initial` doubled `doublings` times, but no more than `max`.
pub fn doubled(initial: Duration, doublings: u32, max: Duration) -> Duration {
    initial
        .saturating_mul(2u32.saturating_pow(doublings))
        .min(max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_the_maximum() {
        for (doublings, seconds) in [(0, 3), (1, 6), (4, 48), (5, 60), (u32::MAX, 60)] {
            let delay = doubled(Duration::from_secs(3), doublings, Duration::from_secs(60));
            assert_eq!(delay, Duration::from_secs(seconds));
        }
    }
}
