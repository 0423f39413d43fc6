//! Limits on the number of resources, and on the entries that a log keeps.

use super::*;

/// Asserts that `add` succeeds `limit` times, and then fails with an error that names the limit.
/// Returns the last item added.
async fn fill_to_limit(limit: usize, add: impl AsyncFn(usize) -> Reply) -> Value {
    let mut last = Value::Null;
    for number in 0..limit {
        last = add(number).await.ok();
    }
    assert_limit_error(add(limit).await, &limit.to_string());
    last
}

#[tokio::test]
async fn an_agent_and_a_project_each_keep_1000_notes_without_the_forgotten_ones() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", "").await;
    let check_note_limit = async |note: Value| {
        let add = async |_| belay.call("POST", "/notes", note.clone()).await;
        let last = format!("/notes/{}", text(&fill_to_limit(1000, add).await["key"]));
        belay.delete(&last).await;
        add(0).await.ok();
        assert_limit_error(
            belay
                .call("POST", &format!("{last}/roll-back"), json!({}))
                .await,
            "1000",
        );
    };
    tokio::join!(
        check_note_limit(json!({ "agent": "coder", "text": "x" })),
        check_note_limit(json!({ "project": "default", "text": "x" }))
    );
}

#[tokio::test]
async fn an_agent_has_20_reminders_up_to_a_year_ahead() {
    let belay = Belay::start_capped().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay.create_task("Wait", "coder").await;
    let (run, _) = belay.next_paused_run().await;
    let remind = async |seconds| {
        run.call(
            "POST",
            "/reminders",
            json!({ "text": "x", "in_seconds": seconds }),
        )
        .await
    };

    let last = fill_to_limit(20, async |_| remind(DAY).await).await;
    run.delete(&format!("/reminders/{}", text(&last["id"])))
        .await;
    assert_limit(366 * DAY, "a year", remind).await;
}

#[tokio::test]
async fn a_caller_has_100_unfinished_transfers() {
    let belay = Belay::start_capped().await;
    let begin = async |caller: &Api| {
        caller
            .call("POST", "/transfers", json!({ "name": "x", "size": 1 }))
            .await
    };
    let last = text(&fill_to_limit(100, async |_| begin(&belay).await).await["id"]);
    begin(&belay.add_member("alice").await).await.ok();
    Reply::send(
        belay
            .request("PUT", &format!("/transfers/{last}/content?offset=0"))
            .body("x"),
    )
    .await
    .ok();
    begin(&belay).await.ok();
}

#[tokio::test]
async fn an_organization_has_100_destinations() {
    let belay =
        Belay::start_capped_with(|server| _ = server.arg("--allow-internal-destinations")).await;
    let add = async |caller: &Api, n: usize| {
        caller
            .call(
                "POST",
                "/destinations",
                json!({ "name": format!("d{n}"), "kind": "slack", "url": belay.url }),
            )
            .await
    };
    fill_to_limit(100, async |n| add(&belay, n).await).await;
    add(&belay.create_organization("other").await, 0).await.ok();
}

#[tokio::test]
async fn an_agent_or_a_role_has_50_skills_of_16_mib_together_and_a_run_gets_them_all() {
    let belay = Belay::start_capped().await;
    let script =
        r#"echo $(ls "$BELAY_SKILLS" | wc -l) $(cat "$BELAY_SKILLS"/*/* | tr -cd x | wc -c)"#;
    let _worker = belay.scripted_agent("coder", script).await;
    belay.post("/roles", json!({ "name": "learned" })).await;
    for name in numbered_names(51) {
        belay
            .put(&format!("/skills/{name}"), skill_of_size(320 * KIB, 2))
            .await;
    }
    let rest = 16 * MIB - 49 * 320 * KIB;
    let resize = async |bytes| {
        belay
            .call("PUT", "/skills/0", skill_of_size(bytes, 500))
            .await
    };

    for holder in ["/roles/learned", "/agents/coder"] {
        let give = async |count| {
            belay
                .call("PATCH", holder, json!({ "skills": numbered_names(count) }))
                .await
        };
        resize(rest + 1).await.ok();
        assert_limit_error(give(50).await, "16 MiB");
        resize(rest).await.ok();
        assert_limit(50, "50", give).await;
        assert_limit_error(resize(rest + 1).await, holder.rsplit_once('/').unwrap().1);
        give(0).await.ok();
    }

    // The rest of the launch is as large as it can be, too.
    belay
        .patch(
            "/agents/coder",
            json!({ "skills": numbered_names(50), "instructions": filler(256 * KIB) }),
        )
        .await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Count", "description": filler(256 * KIB), "assignee": "coder" }),
        )
        .await;
    assert_eq!(
        belay.wait_for_task_state("T1", "completed").await["summary"],
        format!("50 {}", 16 * MIB - 50 * FRONT_MATTER.len())
    );
}

#[tokio::test]
async fn an_agent_refers_to_16_secrets_in_32_kib_of_variables_and_servers() {
    let belay = Belay::start_capped().await;
    let _worker = belay
        .scripted_agent("coder", "env | grep -c '^V[0-9]*=.*xxx$'")
        .await;
    let set = async |env: Value| {
        belay
            .call("PATCH", "/agents/coder", json!({ "env": env }))
            .await
    };
    let overhead = json!([{ "V": "" }, {}]).to_string().len();
    assert_limit(32 * KIB, "32 KiB", async |n| {
        set(json!({ "V": filler(n - overhead) })).await
    })
    .await;

    for name in numbered_names(17) {
        belay
            .put(
                &format!("/secrets/{name}"),
                json!({ "value": format!("{name:x<16384}") }),
            )
            .await;
    }
    let secrets = |count| {
        numbered_names(count)
            .into_iter()
            .map(|n| (format!("V{n}"), json!({ "secret": n })))
            .collect()
    };
    assert_limit(16, "16 secrets", async |n| set(secrets(n)).await).await;
    assert_eq!(
        belay
            .wait_for_task_state(&belay.create_task("Count", "coder").await, "completed")
            .await["summary"],
        "16"
    );
}

/// The log starts with one entry that created a task, and `skip` adds one that created none.
/// Asserts that the log keeps the first entry and the latest 100 others.
async fn assert_log_retention(belay: &Belay, log: &str, skip: impl AsyncFn(usize)) {
    let ids = async || {
        belay
            .list(log)
            .await
            .iter()
            .map(|entry| entry["id"].clone())
            .collect::<Vec<_>>()
    };
    for number in 0..100 {
        skip(number).await;
    }
    let full = ids().await;
    skip(100).await;
    let later = ids().await;
    assert_eq!(
        (full.len(), &later[1..]),
        (101, &[&full[..99], &full[100..]].concat()[..])
    );
    assert_eq!(belay.list(log).await[100]["outcome"], "done");
}

#[tokio::test]
async fn a_triggers_log_keeps_what_made_a_task_and_100_others() {
    let belay = Belay::start_capped().await;
    let (hook, sender) = create_trigger(&belay, "alerts").await;
    sender.post(&hook, json!({})).await;
    belay.cli(&["trigger", "pause", "alerts"]).await.ok();
    assert_log_retention(&belay, "/triggers/alerts/firings", async |_| {
        _ = sender.post(&hook, json!({})).await
    })
    .await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_schedules_log_keeps_what_made_a_task_and_100_others() {
    let belay = FakeClockServer::start(FrozenClocks::WallClock).await;
    belay
        .post(
            "/schedules",
            json!({ "name": "often", "cron": "* * * * *", "task": { "title": "Stays open" } }),
        )
        .await;
    // Half a minute from any tick.
    let first = 90 - belay.at(0).as_second() as usize % 60;
    belay.advance_to(first).await;
    assert_log_retention(&belay, "/schedules/often/firings", async |n| {
        belay.advance_to(first + 60 * (n + 1)).await
    })
    .await;
}
