//! A provider's limit or an expired login pauses the agents that it affects.

use jiff::{SignedDuration, Timestamp};

use super::{subscription_runtime, wait_until_suspended};
use crate::support::*;

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

/// One of the ten is Claude Code, which hits the limit. The others are scripts, to keep the test
/// light.
#[tokio::test]
async fn ten_agents_on_one_account_pause_together_and_resume_one_by_one_across_a_restart() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let mut claude = subscription_runtime(&belay, &model);
    claude["account"] = json!("team");
    let script = |account| json!({"kind": "command", "command": ["true"], "account": account});
    let builder = |name| {
        belay
            .worker(name)
            .runtime("team", script("team"))
            .runtime("other", script("other"))
    };
    let _workers = (
        builder("w0").runtime("claude", claude).start().await,
        builder("w1").start().await,
    );
    belay.create_agent("coder", "w0", "claude").await;
    for number in 0..11 {
        belay
            .create_agent(
                &format!("a{number}"),
                &format!("w{}", number % 2),
                if number < 9 { "team" } else { "other" },
            )
            .await;
    }

    let limit = Step::fail(429)
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header(
            "anthropic-ratelimit-unified-representative-claim",
            "five_hour",
        );
    let reset = Timestamp::from_second(Timestamp::now().as_second() + 3600).unwrap();
    model.script(
        "",
        [limit
            .header(
                "anthropic-ratelimit-unified-reset",
                &reset.as_second().to_string(),
            )
            .forever()],
    );
    let mut keys = vec![belay.create_task("Mend the kettle", "coder").await];
    wait_until_suspended(&belay, &keys[0], "account_limited").await;
    for number in 0..9 {
        keys.push(belay.create_task("Wait", &format!("a{number}")).await);
    }
    for agent in ["a9", "a10"] {
        belay
            .wait_for_task_state(&belay.create_task("Carry on", agent).await, "completed")
            .await;
    }
    for key in &keys {
        let waiting = wait_until_suspended(&belay, key, "account_limited").await["waiting"].take();
        assert_eq!(
            (&waiting["on"], time(&waiting["until"])),
            (&json!("team"), reset)
        );
    }
    assert_eq!(
        belay.list("/provider-pauses").await[0]["agents"]
            .as_array()
            .unwrap()
            .len(),
        10
    );
    assert_eq!(belay.inbox_items("provider_limit").await.len(), 1);

    // All but two seconds of the hour pass while the server is down.
    belay.kill();
    let soon = Timestamp::now() + SignedDuration::from_secs(2);
    let database = rusqlite::Connection::open(belay.data_dir.join("belay.db")).unwrap();
    let moved = [soon.as_millisecond(), reset.as_millisecond()];
    assert_eq!(
        database
            .execute("UPDATE timers SET due_at = ? WHERE due_at = ?", moved)
            .unwrap(),
        1
    );
    drop(database);
    model.script("", [Step::complete("Mended")]);
    belay.restart().await;
    for key in &keys {
        assert_eq!(
            belay.wait_for_task_state(key, "completed").await["attempts"],
            1
        );
    }

    let events = belay.list("/audit?type=agent.run_started").await;
    let starts = events
        .iter()
        .map(|event| time(&event["at"]).as_millisecond());
    let mut starts: Vec<_> = starts.filter(|at| *at >= soon.as_millisecond()).collect();
    starts.sort();
    assert_eq!(
        starts.len(),
        10,
        "each starts once, and none before the reset"
    );
    assert!(
        starts.windows(2).all(|pair| pair[1] - pair[0] >= 1000),
        "{starts:?}"
    );
    belay
        .wait_until("/provider-pauses", |page| page["items"] == json!([]))
        .await;
    assert!(belay.inbox_items("provider_limit").await.is_empty());
}

#[tokio::test]
async fn with_no_reset_time_one_agent_probes_while_the_others_wait() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    belay.create_agent("second", "coder-worker", "claude").await;
    let probe = ResponseGate::new();
    let out_of_credit = Step::fail_with(
        400,
        "invalid_request_error",
        "Your credit balance is too low.",
    );
    model.script(
        "Mend",
        [
            out_of_credit,
            Step::complete("Mended").delayed_until(&probe),
        ],
    );
    model.script("Descale", [Step::complete("Descaled")]);
    let first = belay.create_task("Mend the kettle", "coder").await;
    belay
        .wait_for_item("/provider-pauses", |pause| {
            text(&pause["message"]).contains("balance")
        })
        .await;
    let second = belay.create_task("Descale it", "second").await;

    probe.reached().await;
    let waiting = wait_until_suspended(&belay, &second, "account_limited").await["waiting"].take();
    assert!(
        text(&waiting["detail"]).contains("One agent is retrying now"),
        "{waiting}"
    );
    probe.release();
    for key in [first, second] {
        assert_eq!(
            belay.wait_for_task_state(&key, "completed").await["attempts"],
            1
        );
    }
}

#[tokio::test]
async fn an_expired_login_pauses_its_runtime_and_says_where_to_log_in() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let builder = belay
        .worker("laptop")
        .runtime("claude", Cli::Claude.runtime(&belay.scratch, &model));
    let _worker = builder.script("script", "true").start().await;
    for (agent, runtime) in [
        ("coder", "claude"),
        ("second", "claude"),
        ("script", "script"),
    ] {
        belay.create_agent(agent, "laptop", runtime).await;
    }
    model.script("", [Step::fail(401).forever()]);
    let keys = [
        belay.create_task("Mend the kettle", "coder").await,
        belay.create_task("Descale it", "second").await,
    ];
    for key in &keys {
        wait_until_suspended(&belay, key, "login_required").await;
    }
    belay
        .wait_for_task_state(&belay.create_task("Carry on", "script").await, "completed")
        .await;
    let items = belay.inbox_items("login").await;
    let summary = text(&items[0]["summary"]);
    assert!(
        items.len() == 1 && summary.contains("laptop") && summary.contains("`claude auth login`"),
        "{items:?}"
    );
    assert_eq!(belay.get("/agents/coder").await["lifecycle"], "running");

    model.script("Mend", [Step::complete("Mended")]);
    model.script("Descale", [Step::complete("Descaled")]);
    model.script("", []);
    belay.cli(&["provider", "retry"]).await.ok();
    for key in &keys {
        assert_eq!(
            belay.wait_for_task_state(key, "completed").await["attempts"],
            1
        );
    }
    belay
        .wait_until("/attention?kind=login", |page| page["items"] == json!([]))
        .await;
}
