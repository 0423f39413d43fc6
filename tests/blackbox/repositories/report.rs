//! A night's work on a repository, as the report shows it, and clearing it with several keys.

use super::*;

#[tokio::test]
async fn the_report_counts_merges_first_attempts_and_rejections_and_several_tasks_merge_at_once() {
    let shop = ShopFixture::with_project(json!({ "check": "test ! -e broken" })).await;
    let none = || json!({});
    shop.complete_task(none(), &["seq 3 > one.txt"]).await;
    let failed_once = ["touch broken", "rm broken; echo 2 > two.txt"];
    shop.complete_task(none(), &failed_once).await;
    let rejected_once = ["echo 3 > three.txt", "echo 4 >> three.txt"];
    shop.complete_task(none(), &rejected_once).await;
    shop.redo("T3").await;
    shop.start_task(json!({ "max_attempts": 1 }), &["touch broken"])
        .await;
    shop.wait_for_task_state("T4", "blocked").await;

    let with_commit = ["task", "verify", "T1", "T2", "--commit", "abcdef0"];
    let refused = shop.cli(&with_commit).await.expect_exit_code(2);
    assert_contains(&refused.stderr, "--commit applies to one task");
    let verified = shop
        .cli(&["task", "verify", "T1", "T2", "t1", "--json"])
        .await;
    let verified = verified.json();
    assert_eq!(verified.as_array().unwrap().len(), 2);
    assert_eq!(verified[1]["state"], "verified");

    let merged = shop
        .cli(&["task", "merge", "T1", "T4", "T2", "--wait"])
        .await;
    let merged = merged.expect_exit_code(1);
    assert_contains(&merged.stdout, "T1 is merged into trunk");
    assert_contains(&merged.stdout, "T2 is merged into trunk");
    assert_contains(&merged.stderr, "failed for 1 of 3 tasks: T4");

    let report = shop.get("/report?since=12h").await;
    let counts = &report["counts"];
    assert_eq!(
        [&counts["merged"], &counts["completed"], &counts["failed"]],
        [2, 1, 1]
    );
    let merged = report["merged"].as_array().unwrap();
    let first = merged.iter().find(|task| task["key"] == "T1").unwrap();
    assert_eq!(
        [&first["diff"]["files"], &first["diff"]["additions"]],
        [1, 3]
    );
    assert_eq!(
        first["merge_commit"],
        shop.get("/tasks/T1").await["merge_commit"]
    );
    let items = report["needs_you"].as_array().unwrap();
    let review = items.iter().find(|item| item["kind"] == "review").unwrap();
    assert_eq!(review["task"]["key"], "T3");
    assert_eq!(review["task"]["diff"]["additions"], 2);
    assert_contains(
        &text(&report["failed"][0]["reason"]),
        "code 1. $ test ! -e broken",
    );
    assert_eq!(report["models"], json!([]));

    let mut figures = report["agents"][0].clone();
    figures.as_object_mut().unwrap().remove("usage");
    let expected = json!({
        "name": "coder", "completed": 3, "merged": 2, "first_attempts": 4, "first_attempt_passes": 1,
        "failed_attempts": 2, "rejections": 1, "cost_per_merged_task_usd": null,
    });
    assert_eq!(figures, expected);
    let printed = shop.cli(&["report", "--since", "12h"]).await.ok();
    for part in ["Merged (2)", "1 file, +3 -0", "1 of 4", "unknown"] {
        assert_contains(&printed, part);
    }

    let canceled = shop.cli(&["task", "cancel", "T9", "T3", "T4"]).await;
    let canceled = canceled.expect_exit_code(1);
    assert_contains(&canceled.stderr, "error: T9: ");
    assert_eq!(shop.list("/tasks?state=canceled").await.len(), 2);
}
