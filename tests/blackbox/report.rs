//! The report, apart from merges: see `repositories/report.rs` for those.

use crate::support::*;

fn keys(list: &Value) -> Vec<String> {
    let tasks = list.as_array().unwrap();
    tasks.iter().map(|task| text(&task["key"])).collect()
}

#[tokio::test]
async fn the_report_shows_a_reader_only_the_projects_that_they_can_see() {
    let belay = Belay::start().await;
    let script = r#"grep -q broken && { echo "zebra is missing" >&2; exit 3; }; echo done"#;
    let _worker = belay.scripted_agent("coder", script).await;
    let admin = belay.add_member_as("ada", "admin").await;
    belay
        .patch("/agents/coder", json!({ "model": "small" }))
        .await;
    let vault = json!({ "name": "vault", "private": true, "members": ["coder"] });
    belay.post("/projects", vault).await;
    for (project, title, state) in [
        ("default", "Mend the kettle", "completed"),
        ("vault", "Feed the zebra", "completed"),
        ("vault", "The broken zebra", "blocked"),
    ] {
        let task =
            json!({ "title": title, "project": project, "assignee": "coder", "max_attempts": 1 });
        let key = text(&belay.post("/tasks", task).await["key"]);
        belay.wait_for_task_state(&key, state).await;
    }

    let report = belay.get("/report?since=1h").await;
    assert_eq!(keys(&report["completed"]), ["T2", "T1"]);
    assert_eq!(keys(&report["failed"]), ["T3"]);
    assert_contains(&text(&report["failed"][0]["reason"]), "zebra is missing");
    let items = report["needs_you"].as_array().unwrap();
    let blocked = items.iter().find(|item| item["kind"] == "blocked_task");
    assert_eq!(blocked.unwrap()["task"]["title"], "The broken zebra");
    assert_eq!(report["agents"][0]["first_attempts"], 3);
    assert_eq!(report["models"][0]["name"], "small");
    assert_eq!(report["models"][0]["first_attempt_passes"], 2);

    let report = admin.get("/report").await;
    assert_not_contains(&report.to_string().to_lowercase(), "zebra");
    let counts = &report["counts"];
    assert_eq!([&counts["completed"], &counts["failed"]], [1, 0]);
    assert_eq!(report["agents"][0]["first_attempts"], 1);
    let refused = admin
        .call("GET", "/report?project=vault", Value::Null)
        .await;
    refused.expect_error("not_found");

    let report = belay.get("/report?project=vault&limit=1").await;
    assert_eq!(keys(&report["completed"]), ["T2"]);
    let printed = belay.cli(&["report", "--limit", "1"]).await.ok();
    assert_contains(&printed, "0 merged, 2 completed, 1 failed");
    assert_contains(&printed, "No cost was reported.");
    assert_contains(&printed, "And 1 more.");
    assert_not_contains(&printed, "$0.00");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn since_limits_the_report_and_the_task_list_but_not_what_needs_a_person() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    let act = async |key: &str, action: &str, input: Value| {
        belay.post(&format!("/tasks/{key}/{action}"), input).await
    };
    belay.create_tasks(4, json!({ "assignee": "owner" })).await;
    act("T1", "complete", json!({})).await;
    act("T2", "block", json!({ "reason": "No password" })).await;
    belay.set_time(belay.at(13 * HOUR));
    act("T3", "complete", json!({})).await;

    let report = belay
        .cli(&["report", "--since", "12h", "--json"])
        .await
        .json();
    assert_eq!(keys(&report["completed"]), ["T3"]);
    assert_eq!(report["failed"], json!([]));
    assert_contains(&report["needs_you"].to_string(), "No password");
    // A person did the work, so no agent has figures.
    assert_eq!(report["agents"], json!([]));
    let report = belay.get(&format!("/report?since={}", belay.at(0))).await;
    assert_eq!(keys(&report["completed"]), ["T3", "T1"]);
    assert_eq!(keys(&report["failed"]), ["T2"]);

    let list = async |arguments: &[&str]| {
        let command = [&["task", "list", "--json", "--since"], arguments].concat();
        keys(&belay.cli(&command).await.json()["items"])
    };
    assert_eq!(list(&["12h"]).await, ["T3"]);
    assert_eq!(list(&["1d", "--state", "completed"]).await, ["T3", "T1"]);
    assert_eq!(list(&["2001-01-01", "--limit", "2"]).await, ["T4", "T3"]);

    for (since, cause) in [("lately", "such as 12h"), ("2999-01-01", "in the future")] {
        let path = format!("/report?since={since}");
        let refused = belay.call("GET", &path, Value::Null).await;
        assert_contains(&refused.expect_error("invalid_input"), cause);
    }
    let refused = belay.cli(&["report", "--since", "12"]).await;
    assert_contains(&refused.expect_exit_code(2).stderr, "such as 12h");
}
