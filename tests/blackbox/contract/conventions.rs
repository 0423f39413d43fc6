//! The conventions of the API: idempotency, resumable events and errors.

use crate::support::*;

#[tokio::test]
async fn a_repeated_idempotency_key_repeats_the_reply_and_not_the_change() {
    let belay = Belay::start().await;
    let create = async |title: &str| {
        Reply::send(
            belay
                .request("POST", "/tasks")
                .header("Idempotency-Key", "k")
                .json(&json!({ "title": title })),
        )
        .await
    };
    create("").await.expect_error("invalid_input");
    let (first, second) = tokio::join!(create("Once"), create("Once"));
    let first = first.ok();
    belay.restart().await;
    assert_eq!((&second.ok(), &create("Once").await.ok()), (&first, &first));
    create("Something else")
        .await
        .expect_error("idempotency_mismatch");
    assert_eq!(belay.list("/tasks").await.len(), 1);
}

#[tokio::test]
async fn an_event_stream_resumes_across_a_restart_without_gaps_or_duplicates() {
    let belay = Belay::start().await;
    let mut events = belay.events().await;
    belay.post("/tasks", json!({ "title": "Seen" })).await;
    let last = text(&events.next_of("pm.task.created").await["id"]);
    belay.post("/tasks", json!({ "title": "Missed" })).await;
    belay.restart().await;
    belay.post("/tasks", json!({ "title": "Later" })).await;

    let created = |events: &[Value]| -> Vec<String> {
        events
            .iter()
            .filter(|event| event["type"] == "pm.task.created")
            .map(|event| text(&event["task"]))
            .collect()
    };
    let resumed = belay
        .events_after(Some(&last))
        .await
        .read_until(|event| event["task"] == "T3")
        .await;
    assert_eq!(
        (text(&resumed[0]["type"]), created(&resumed)),
        ("stream.ready".into(), vec!["T2".into(), "T3".into()])
    );
    let polled = belay.get(&format!("/events/poll?cursor={last}")).await;
    assert_eq!(created(polled["items"].as_array().unwrap()), ["T2", "T3"]);

    let (epoch, _) = last.rsplit_once('-').unwrap();
    for stale in [
        format!("{epoch}-999"),
        "00000000000000000000000000000000-1".into(),
        "nonsense".into(),
    ] {
        assert_eq!(
            belay.events_after(Some(&stale)).await.next().await.unwrap()["type"],
            "stream.reset",
            "{stale}"
        );
    }
}

#[tokio::test]
async fn concurrent_writes_get_consecutive_keys_and_a_failed_write_affects_no_other() {
    let belay = Belay::start().await;
    let create = |n| {
        belay.call(
            "POST",
            "/tasks",
            json!({ "title": "x", "assignee": (n % 3 == 0).then_some("nobody") }),
        )
    };
    futures_util::future::join_all((0..90).map(create)).await;
    belay.restart().await;
    let keys: Vec<_> = belay
        .list("/tasks?order=asc")
        .await
        .iter()
        .map(|task| text(&task["key"]))
        .collect();
    assert_eq!(keys, (1..=60).map(|n| format!("T{n}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_changes_nothing() {
    let belay = Belay::start().await;
    for (method, path, body, code, cause) in [
        (
            "POST",
            "/tasks",
            "{\"titel\":\"x\"}",
            "invalid_input",
            "titel",
        ),
        (
            "POST",
            "/tasks",
            "{\"title\":1}",
            "invalid_input",
            "`title`",
        ),
        ("POST", "/tasks", "{\"title\":", "invalid_input", "not JSON"),
        ("POST", "/tasks", "[]", "invalid_input", "object"),
        (
            "POST",
            "/tasks",
            "{\"title\":\"x\",\"assignee\":\"onwer\"}",
            "not_found",
            "owner",
        ),
        (
            "POST",
            "/tasks",
            "{\"title\":\"x\",\"priority\":\"asap\"}",
            "invalid_input",
            "urgent",
        ),
        (
            "POST",
            "/projects",
            "{\"name\":\"../x\"}",
            "invalid_input",
            "../x",
        ),
        ("GET", "/tasks?cursor=%00", "", "invalid_input", "cursor"),
        ("GET", "/tasks?limit=many", "", "invalid_input", "limit"),
        (
            "GET",
            "/tasks/T99999999999999999999",
            "",
            "not_found",
            "T999",
        ),
        ("GET", "/taskz", "", "not_found", "/taskz"),
        ("PUT", "/tasks", "", "method_not_allowed", "PUT"),
    ] {
        let refusal = Reply::send(belay.request(method, path).body(body))
            .await
            .expect_error(code);
        assert!(refusal.contains(cause), "{method} {path} {body}: {refusal}");
    }
    assert_eq!(belay.list("/tasks").await.len(), 0);
}

#[tokio::test]
async fn an_internal_error_names_its_request_and_only_the_log_has_the_cause() {
    let belay = Belay::start().await;
    belay
        .database()
        .execute_batch("DROP TABLE team_agents; DROP TABLE teams")
        .unwrap();

    let reply = belay.call("GET", "/teams", Value::Null).await;

    assert_eq!(reply.status, 500);
    let request_id = reply.headers["x-request-id"].to_str().unwrap().to_owned();
    let body = reply.body.to_string().to_lowercase();
    for fragment in ["sql", "select", "table", "teams"] {
        assert_not_contains(&body, fragment);
    }
    assert_eq!(
        reply.expect_error("internal"),
        format!("Internal server error (request {request_id}).")
    );

    let log = belay.server.log();
    let has_cause =
        |line: &str| line.contains(&request_id) && line.contains("no such table: teams");
    assert!(log.lines().any(has_cause), "{log}");
    // The server still answers other requests.
    belay.get("/me").await;
}
