//! An issue's lifecycle.

use crate::support::*;

#[tokio::test]
async fn an_issues_state_follows_its_related_tasks() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", "grep -o 'issue I1'").await;
    belay.post("/projects", json!({ "name": "shop" })).await;
    belay
        .post(
            "/issues",
            json!({ "title": "Checkout is slow", "project": "shop" }),
        )
        .await;
    let task = belay
        .post(
            "/tasks",
            json!({ "title": "Cache it", "issue": "I1", "assignee": "coder" }),
        )
        .await;
    assert_eq!(task["project"], "shop");

    assert_eq!(
        belay.wait_for_task_state("T1", "completed").await["summary"],
        "issue I1"
    );
    let issue = belay.get("/issues/I1").await;
    assert_eq!(
        (&issue["state"], &issue["tasks"]),
        (&json!("in_progress"), &json!(["T1"]))
    );
    belay.post("/tasks/T1/verify", json!({})).await;
    assert_eq!(belay.get("/issues/I1").await["state"], "resolved");

    belay
        .patch("/issues/I1", json!({ "state": "closed" }))
        .await;
    let refusal = belay
        .call("PATCH", "/issues/I1", json!({ "state": "withdrawn" }))
        .await
        .expect_error("illegal_transition");
    assert!(refusal.contains("can become: open"), "{refusal}");
    belay.patch("/issues/I1", json!({ "state": "open" })).await;
    belay
        .patch("/issues/I1", json!({ "state": "withdrawn" }))
        .await;
}
