//! Fails any test whose server repaired a missed dispatch.
//!
//! The server's periodic dispatch check starts work that a bug has left waiting, so a test would
//! pass in spite of that bug. Servers under test run the check every second, and their output is
//! searched for repairs when the test ends.

use std::process::Command;

/// What the server logs for each repair.
pub const REPAIR_LOG_MESSAGE: &str = "repaired a missed dispatch";

/// Makes `belay server` or `belay up` run the dispatch check every second, except in benchmarks.
pub fn enable_dispatch_check(server: &mut Command) {
    if !crate::IS_BENCHMARK {
        server.env("BELAY_DISPATCH_CHECK_SECONDS", "1");
    }
}

pub(super) fn assert_no_repairs(log: &str) {
    let repairs: Vec<_> = log
        .lines()
        .filter(|line| line.contains(REPAIR_LOG_MESSAGE))
        .collect();
    assert!(
        repairs.is_empty(),
        "the server left work waiting until its dispatch check, which is a bug: {repairs:#?}"
    );
}
