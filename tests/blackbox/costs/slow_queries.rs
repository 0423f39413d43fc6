//! What happens when a query is slow after all.

use super::*;

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_read_that_never_ends_is_stopped_with_an_error_that_names_the_limit() {
    let belay = FakeClockServer::start(FrozenClocks::All).await;
    let endless_teams = "ALTER TABLE teams RENAME TO real_teams;
        CREATE VIEW teams AS WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers)
        SELECT t.* FROM numbers LEFT JOIN real_teams t ON t.created_at = -n WHERE n < 0 LIMIT 1";
    belay.database().execute_batch(endless_teams).unwrap();

    let mut read = std::pin::pin!(belay.call("GET", "/teams", Value::Null));
    // The read may begin after any of these steps of the clock.
    let mut seconds = 0;
    let reply = loop {
        seconds += 6;
        tokio::select! {
            reply = &mut read => break reply,
            () = belay.advance_to(seconds) => {}
        }
    };
    assert_contains(&reply.expect_error("unavailable"), "limit of 10 seconds");
    belay
        .wait_for_metric("belay_read_timeouts_total", |count| count >= 1.0)
        .await;
}

#[tokio::test]
async fn a_slow_write_is_counted_and_logged_with_its_operation() {
    let belay = Belay::start().await;
    let slow_issues = "CREATE VIEW many AS WITH RECURSIVE numbers (n) AS
        (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 5000000) SELECT n FROM numbers;
        CREATE TRIGGER slow AFTER INSERT ON issues BEGIN SELECT max(n) FROM many; END";
    belay.database().execute_batch(slow_issues).unwrap();
    belay.post("/issues", json!({ "title": "Slow" })).await;

    belay
        .wait_for_metric("belay_slow_writes_total", |count| count >= 1.0)
        .await;
    let is_logged = |line: &str| line.contains("a write was slow") && line.contains("create_issue");
    assert!(belay.server.log().lines().any(is_logged));
}
