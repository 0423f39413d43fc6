//! Metrics, logs and the audit trail.

use crate::support::*;

#[tokio::test]
async fn metrics_need_a_token_and_reflect_the_work() {
    let belay =
        Belay::start_with(|server, _| _ = server.env("BELAY_METRICS_TOKEN", "scraper")).await;
    for token in ["", "scrape"] {
        belay
            .with_token(token)
            .scrape_metrics()
            .await
            .expect_error("unauthenticated");
    }
    for stranger in [
        belay.add_member("alice").await,
        belay.create_organization("acme").await,
    ] {
        stranger.scrape_metrics().await.expect_error("forbidden");
    }
    belay.scrape_metrics().await.ok();
    let scraper = belay.with_token("scraper");
    scraper
        .call("GET", "/tasks", Value::Null)
        .await
        .expect_error("unauthenticated");

    belay
        .scripted_agent("coder", "echo began; gate step; seq 2000; gate step")
        .await;
    let task = belay.create_task("First", "coder").await;
    belay.create_task("Second", "coder").await;
    belay.wait_for_output(&task, "began").await;
    let page = scraper
        .wait_for_metric("belay_dispatch_seconds_count", |count| count == 1.0)
        .await;
    let expected_values = [
        (r#"belay_queue_depth{queue="work"}"#, 1.0),
        ("belay_runs", 1.0),
        (r#"belay_workers{status="online"}"#, 1.0),
        (
            r#"belay_http_requests_total{route="/metrics",status="403"}"#,
            2.0,
        ),
    ];
    for (series, expected) in expected_values {
        assert_eq!(
            metric_value(&page, series),
            Some(expected),
            "{series} in {page}"
        );
    }
    for series in [
        "belay_writer_seconds_sum",
        "belay_database_bytes",
        "belay_disk_free_bytes",
    ] {
        assert!(
            metric_value(&page, series) > Some(0.0),
            "{series} in {page}"
        );
    }
    assert!(page.ends_with("# EOF\n"));

    // Output piles up while the server is down, and one consumer is made to wait.
    belay.gate("step").reached().await;
    belay.kill();
    belay.gate("step").open();
    belay.gate("step").reached().await;
    belay
        .database()
        .execute("UPDATE cursors SET retry_at = 4e12 WHERE id = 'search'", [])
        .unwrap();
    belay.restart().await;
    let backlog = r#"belay_journal_backlog_bytes{organization="default",worker="coder-worker"}"#;
    scraper
        .wait_for_metric(backlog, |bytes| (8_000.0..100_000.0).contains(&bytes))
        .await;
    scraper
        .wait_for_metric(r#"belay_outbox_lag_events{consumer="search"}"#, |events| {
            events > 0.0
        })
        .await;
}

#[tokio::test]
async fn json_logs_name_requests_and_runs_and_the_audit_trail_says_who_did_what_when() {
    let belay = Belay::start_with(|server, _| {
        server
            .env("BELAY_LOG_FORMAT", "json")
            .env("BELAY_LOG", "info,requests=debug");
    })
    .await;
    let script = r#"belay task list >/dev/null; gate token "$BELAY_TOKEN""#;
    let worker = belay
        .worker("box")
        .env("BELAY_LOG_FORMAT", "json")
        .script("sh", script)
        .start()
        .await;
    belay.create_agent("coder", "box", "sh").await;
    let task = belay.create_task("Logged", "coder").await;
    let run_token = belay.gate("token").reached().await;
    belay.gate("token").open();
    belay.wait_for_task_state(&task, "completed").await;
    let run = belay.list("/audit?type=agent.run_started").await[0]["run"].clone();

    let id_for = async |given: &str| {
        let reply = Reply::send(
            belay
                .request("GET", "/search?q=private-words")
                .header("x-request-id", given),
        )
        .await;
        reply.headers["x-request-id"].to_str().unwrap().to_owned()
    };
    assert_eq!(id_for("from-the-proxy").await, "from-the-proxy");
    let generated_id = id_for("\"no\" id").await;

    let lines = |log: String| {
        Vec::from_iter(
            log.lines()
                .map(|line| serde_json::from_str::<Value>(line).expect(line)),
        )
    };
    let server = lines(belay.server.log());
    let worker = lines(worker.log());
    for id in ["from-the-proxy", &generated_id] {
        let line = server
            .iter()
            .find(|line| line["span"]["request_id"] == id)
            .expect(id);
        assert_eq!(
            (&line["route"], &line["status"]),
            (&json!("/api/v1/search"), &json!(200))
        );
    }
    assert!(
        server
            .iter()
            .any(|line| line["span"]["run_id"] == run && line["route"] == "/api/v1/tasks")
    );
    for log in [&server, &worker] {
        let of_run = log
            .iter()
            .filter(|line| line["run_id"] == run)
            .map(|line| text(&line["message"]));
        assert_eq!(
            Vec::from_iter(of_run),
            ["a run has started", "a run has ended"]
        );
    }
    for private in ["private-words", belay.token.as_str(), run_token.as_str()] {
        assert!(!belay.server.log().contains(private));
    }

    let created = &belay.list("/audit?type=pm.task.created").await[0];
    let trail = async |flag: &str, time: &str| {
        let page = belay
            .cli(&[
                "audit",
                "--json",
                "--actor",
                "owner",
                "--type",
                "pm.task.created",
                flag,
                time,
            ])
            .await;
        page.json()["items"].clone()
    };
    assert_eq!(
        trail("--since", &text(&created["at"])).await,
        json!([created])
    );
    assert_eq!(trail("--until", &text(&created["at"])).await, json!([]));
    assert_eq!(trail("--until", "2999-01-01").await, json!([created]));
    assert_contains(
        &belay
            .cli(&["audit", "--since", "teatime"])
            .await
            .expect_exit_code(2)
            .stderr,
        "--since",
    );
}
