//! Schedules: their times, their actions, and executions that are missed or cannot run.

use std::time::Duration;

use super::*;

/// A cron expression that is next due in half an hour, so that it is never really due during a
/// test.
fn hourly() -> String {
    format!(
        "{} * * * *",
        (jiff::Timestamp::now().as_second() / 60 + 30) % 60
    )
}

async fn wait_for_executions(belay: &Belay, name: &str, count: usize) -> Vec<Value> {
    let path = format!("/schedules/{name}/firings");
    belay
        .wait_until(&path, |page| {
            page["items"].as_array().unwrap().len() >= count
        })
        .await["items"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn at_most_one_execution_follows_three_missed_ones_and_none_overlaps() {
    let belay = Belay::start().await;
    let rules = [
        ("default", json!({})),
        ("overlapping", json!({ "overlap": "allow" })),
        ("skipping", json!({ "missed": "skip" })),
    ];
    for (name, mut schedule) in rules {
        schedule["name"] = json!(name);
        schedule["cron"] = json!(hourly());
        schedule["task"] = json!({ "title": name });
        belay.post("/schedules", schedule).await;
    }
    let next_at = belay.get("/schedules/default").await["next_at"].clone();
    let count_tasks = async |title: &str| {
        belay
            .list("/tasks")
            .await
            .iter()
            .filter(|task| task["title"] == title)
            .count()
    };

    restart_with_overdue_timers(&belay, "schedule", 3).await;
    assert_contains(
        &text(&wait_for_executions(&belay, "default", 1).await[0]["detail"]),
        "executions missed since",
    );
    wait_for_executions(&belay, "overlapping", 1).await;
    assert_eq!(
        wait_for_executions(&belay, "skipping", 1).await[0]["outcome"],
        "skipped"
    );
    assert_eq!(
        [
            count_tasks("default").await,
            count_tasks("overlapping").await,
            count_tasks("skipping").await
        ],
        [1, 1, 0]
    );
    assert_eq!(
        belay.get("/schedules/default").await["next_at"],
        next_at,
        "the next execution is in the future"
    );

    restart_with_overdue_timers(&belay, "schedule", 1).await;
    let executions = wait_for_executions(&belay, "default", 2).await;
    let first = text(&executions[1]["tasks"][0]);
    assert_eq!(executions[0]["detail"], format!("{first} is still open."));
    wait_for_executions(&belay, "overlapping", 2).await;
    assert_eq!(
        [
            count_tasks("default").await,
            count_tasks("overlapping").await
        ],
        [1, 2]
    );

    belay
        .post(&format!("/tasks/{first}/complete"), json!({}))
        .await;
    belay.cli(&["schedule", "pause", "overlapping"]).await.ok();
    restart_with_overdue_timers(&belay, "schedule", 1).await;
    assert_eq!(
        wait_for_executions(&belay, "default", 3).await[0]["outcome"],
        "done"
    );
    assert_eq!(
        belay
            .cli(&["schedule", "resume", "overlapping", "--json"])
            .await
            .json()["next_at"],
        next_at
    );
    assert_eq!(
        [
            count_tasks("default").await,
            count_tasks("overlapping").await
        ],
        [2, 2]
    );
}

#[tokio::test]
async fn a_daily_time_runs_once_on_the_days_when_the_clocks_go_forward_and_back() {
    let belay = Belay::start().await;
    let times = async |cron: &str, after: &str| {
        let query = json!({ "cron": cron, "timezone": "Europe/Berlin", "after": after });
        let reply = belay.post("/schedule-times", query).await;
        assert_eq!(reply["times"].as_array().unwrap().len(), 5);
        reply["local"].as_array().unwrap()[..3]
            .iter()
            .map(|time| text(time)[9..].to_owned())
            .collect::<Vec<_>>()
    };
    // On 31 March 2030 there is no 02:30, and on 27 October there are two.
    assert_eq!(
        times("30 2 * * *", "2030-03-30T00:00:00Z").await,
        [
            "03-30 02:30:00 CET",
            "03-31 03:00:00 CEST",
            "04-01 02:30:00 CEST"
        ]
    );
    assert_eq!(
        times("30 2 * * *", "2030-10-26T00:00:00Z").await,
        [
            "10-26 02:30:00 CEST",
            "10-27 02:30:00 CEST",
            "10-28 02:30:00 CET"
        ]
    );
    // A server that comes back between the two does not run it again.
    assert_eq!(
        times("30 2,14 * * *", "2030-10-27T01:10:00Z").await[0],
        "10-27 14:30:00 CET"
    );
    // An hourly schedule follows elapsed hours.
    assert_eq!(
        times("30 * * * *", "2030-03-31T00:00:00Z").await,
        [
            "03-31 01:30:00 CET",
            "03-31 03:30:00 CEST",
            "03-31 04:30:00 CEST"
        ]
    );
    assert_eq!(
        times("30 * * * *", "2030-10-27T00:00:00Z").await,
        [
            "10-27 02:30:00 CEST",
            "10-27 02:30:00 CET",
            "10-27 03:30:00 CET"
        ]
    );
}

#[tokio::test]
async fn a_schedule_creates_a_task_or_a_plan_or_sends_a_message_and_reports_failures() {
    let belay = Belay::start().await;
    let _worker = belay
        .scripted_agent("coder", "grep -o 'Any news' || true")
        .await;
    let soon = (jiff::Timestamp::now() + Duration::from_millis(300)).to_string();
    belay
        .cli(&[
            "schedule", "create", "once", "--at", &soon, "--task", "Sweep", "-a", "coder",
        ])
        .await
        .ok();
    assert_eq!(
        belay.wait_for_task_state("T1", "completed").await["creator"],
        "owner"
    );
    assert_eq!(belay.get("/schedules/once").await["next_at"], Value::Null);

    let plan = belay.scratch.path("plan.yaml");
    std::fs::write(
        &plan,
        "assignee: coder\ntasks:\n- {id: a, title: Build}\n- {title: Ship, depends_on: [a]}\n",
    )
    .unwrap();
    belay
        .cli(&[
            "schedule",
            "create",
            "release",
            "--cron",
            &hourly(),
            "--plan",
            plan.to_str().unwrap(),
        ])
        .await
        .ok();
    assert_eq!(
        belay.cli(&["schedule", "run", "release"]).await.ok().trim(),
        "Created T2, T3."
    );
    assert_eq!(
        belay.wait_for_task_state("T3", "completed").await["depends_on"],
        json!(["T2"])
    );

    belay
        .cli(&[
            "schedule",
            "create",
            "ask",
            "--cron",
            "* * * * * *",
            "-m",
            "Any news?",
            "--to",
            "coder",
        ])
        .await
        .ok();
    wait_for_message(&belay, "@coder", "coder", "Any news").await;
    let alice = belay.add_member_as("alice", "admin").await;
    alice
        .call("GET", "/schedules/ask", Value::Null)
        .await
        .expect_error("not_found");
    alice
        .call("PATCH", "/schedules/release", json!({ "cron": "@daily" }))
        .await
        .expect_error("forbidden");
    assert_eq!(
        alice
            .patch("/schedules/release", json!({ "paused": true }))
            .await["upcoming"],
        json!([])
    );

    belay
        .cli(&["schedule", "edit", "ask", "--overlap", "allow"])
        .await
        .ok();
    belay.post("/agents/coder/stop", json!({})).await;
    belay.wait_for_agent_state("coder", "stopped").await;
    belay.post("/agents/coder/archive", json!({})).await;
    let item = belay.wait_for_inbox_item("failed_automation").await;
    assert_eq!(
        item["summary"],
        "Could not run the schedule ask: coder is archived."
    );
    assert_contains(
        &belay.cli(&["schedule", "log", "ask"]).await.ok(),
        "coder is archived",
    );
    belay.cli(&["schedule", "delete", "ask"]).await.ok();
    assert!(
        belay
            .list("/attention?kind=failed_automation")
            .await
            .is_empty()
    );

    alice
        .post(
            "/schedules",
            json!({ "name": "hers", "cron": hourly(), "task": { "title": "Hers" } }),
        )
        .await;
    belay.delete("/members/alice").await;
    assert_not_contains(&belay.cli(&["schedule", "list"]).await.ok(), "hers");
}

#[tokio::test]
async fn an_invalid_schedule_is_refused_with_the_cause() {
    let belay = Belay::start().await;
    let task = json!({ "title": "Sweep" });
    belay
        .post(
            "/schedules",
            json!({ "name": "taken", "cron": hourly(), "task": task }),
        )
        .await;
    for (mut schedule, code, cause) in [
        (
            json!({ "cron": "61 * * * *", "task": task }),
            "invalid_input",
            "`cron` is invalid",
        ),
        (
            json!({ "cron": "0 0 30 2 *", "task": task }),
            "invalid_input",
            "matches no future time",
        ),
        (
            json!({ "cron": "@daily", "timezone": "Mars/Olympus", "task": task }),
            "invalid_input",
            "Mars/Olympus",
        ),
        (
            json!({ "at": "2020-01-01T00:00:00Z", "task": task }),
            "invalid_input",
            "in the past",
        ),
        (json!({ "task": task }), "invalid_input", "`cron` or `at`"),
        (
            json!({ "cron": "@daily" }),
            "invalid_input",
            "needs one of `task`, `plan` and `message`",
        ),
        (
            json!({ "cron": "@daily", "task": { "title": "x", "assignee": "nobody" } }),
            "not_found",
            "nobody",
        ),
        (
            json!({ "cron": "@daily", "task": task }),
            "name_taken",
            "taken",
        ),
    ] {
        schedule["name"] = json!("taken");
        assert_contains(
            &belay
                .call("POST", "/schedules", schedule)
                .await
                .expect_error(code),
            cause,
        );
    }
    assert_eq!(
        (
            belay.list("/schedules").await.len(),
            belay.list("/tasks").await.len()
        ),
        (1, 0)
    );
    assert_eq!(
        belay
            .cli(&[
                "schedule",
                "preview",
                "--cron",
                "@weekly",
                "--tz",
                "Asia/Tokyo"
            ])
            .await
            .ok()
            .matches("JST")
            .count(),
        5
    );
}
