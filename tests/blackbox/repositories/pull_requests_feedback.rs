//! Which CI results and comments on GitHub send a task back to its agent, and which do not.

use super::pull_requests::{COUNTING_AGENT, JOB_URL, URL, line_comment, review};
use super::*;

fn check_run(workflow: &str, name: &str, conclusion: &str, minute: u32) -> Value {
    json!({
        "workflowName": workflow, "name": name, "conclusion": conclusion, "detailsUrl": JOB_URL,
        "startedAt": format!("2026-01-01T00:{minute:02}:00Z"),
    })
}

#[tokio::test]
async fn only_the_newest_run_of_a_check_counts_and_its_failure_is_passed_on_once() {
    let shop = ShopFixture::start().await;
    let script = format!("[ $n = 1 ] || gate working; {FIX_THE_BUG}");
    shop.set_up_github(&script, json!({})).await;
    let key = shop.open_pull_request(json!({})).await;

    let queued = json!({ "startedAt": "0001-01-01T00:00:00Z" });
    let mut checks = vec![
        check_run("CI", "unit", "SUCCESS", 5),
        check_run("CI", "unit", "FAILURE", 1),
        merge_json(check_run("CI", "rerun", "", 0), queued),
        check_run("CI", "rerun", "CANCELLED", 1),
        check_run("CI", "build", "SUCCESS", 5),
        check_run("Docs", "build", "FAILURE", 1),
    ];
    shop.set_github_state("checks", json!(checks));
    let needs_work = format!("The pull request {URL} needs more work.\n\n");
    assert_eq!(
        shop.wait_until_sent_back(&key).await,
        format!("{needs_work}CI failed: Docs / build {JOB_URL}")
    );

    // The agent makes no new commit, so the check stays red.
    checks.push(
        json!({ "context": "deploy", "state": "ERROR", "targetUrl": "https://ci.example/1" }),
    );
    shop.set_github_state("checks", json!(checks));
    shop.finish_attempt(&key).await;
    assert_eq!(
        shop.wait_until_sent_back(&key).await,
        format!("{needs_work}CI failed: deploy https://ci.example/1")
    );
}

#[tokio::test]
async fn a_job_that_times_out_is_reported_with_its_log_up_to_the_error_while_others_run() {
    let shop = ShopFixture::start().await;
    shop.set_up_github(COUNTING_AGENT, json!({})).await;
    let key = shop.open_pull_request(json!({})).await;

    let time = "2026-01-01T00:00:00.0000000Z";
    let clean_up = format!("{time} Post job cleanup.\n").repeat(1000);
    let log = format!("{time} test total hangs\n{time} ##[error]The operation was canceled.\n");
    shop.set_github_state("log", log + &clean_up);
    let checks = json!([
        check_run("CI", "unit", "CANCELLED", 1),
        check_run("CI", "licence", "ACTION_REQUIRED", 1),
        check_run("CI", "slow", "", 1),
    ]);
    shop.set_github_state("checks", checks);
    let reason = shop.wait_until_sent_back(&key).await;
    assert_contains(&reason, "CI failed: CI / unit");
    assert_contains(&reason, "CI failed: CI / licence");
    assert_contains(
        &reason,
        "```\ntest total hangs\n##[error]The operation was canceled.\n```",
    );
    assert_not_contains(&reason, "slow");

    shop.finish_attempt(&key).await;
    let again = shop.wait_until_sent_back(&key).await;
    assert_eq!(again, reason, "a new commit's failure is news");
}

#[tokio::test]
async fn a_token_that_cannot_read_checks_still_follows_reviews_and_the_merge() {
    let shop = ShopFixture::start().await;
    shop.set_up_github(COUNTING_AGENT, json!({})).await;
    let refusal = "echo 'GraphQL: Resource not accessible by personal access token' >&2; exit 1";
    shop.set_github_state("checks-failure", refusal);
    let key = shop.open_pull_request(json!({})).await;
    eventually("two polls", || {
        shop.count_gh_calls("statusCheckRollup") >= 2
    })
    .await;

    shop.set_github_state("reviews", json!([review(1, "sam", "COMMENTED", "Why?")]));
    assert_contains(&shop.wait_until_sent_back(&key).await, "sam says: Why?");
    shop.finish_attempt(&key).await;
    shop.merge_on_github(&key).await;
    let thread = shop.read_thread(&key).await;
    assert_eq!(thread.matches("may not read").count(), 1, "{thread}");
}

#[tokio::test]
async fn approvals_and_replies_by_the_workers_login_do_not_send_the_task_back() {
    let shop = ShopFixture::start().await;
    shop.set_up_github(COUNTING_AGENT, json!({})).await;
    let key = shop.open_pull_request(json!({})).await;

    let reply = |comment| merge_json(comment, json!({ "in_reply_to_id": 1 }));
    let comments = json!([
        line_comment(2, "sam", "A nit."),
        reply(line_comment(3, "worker", "Done.")),
        reply(line_comment(4, "kim", "Not done.")),
        line_comment(5, "worker", "I review with this login too."),
    ]);
    shop.set_github_state("comments", comments);
    let reviews = json!([
        review(1, "sam", "CHANGES_REQUESTED", "I will change my mind."),
        review(2, "sam", "APPROVED", "Good."),
        review(3, "worker", "COMMENTED", ""),
        review(4, "kim", "COMMENTED", ""),
        review(5, "worker", "COMMENTED", ""),
    ]);
    shop.set_github_state("reviews", reviews);
    assert_eq!(
        shop.wait_until_sent_back(&key).await,
        format!(
            "The pull request {URL} needs more work.\n\nkim on `version.txt:1`: Not done.\n\n\
             worker on `version.txt:1`: I review with this login too."
        )
    );
}
