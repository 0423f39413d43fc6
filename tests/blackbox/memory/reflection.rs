//! Reflection runs only when there is something new to reflect on.

use crate::support::*;

const REFLECTION: &str = "/agents/coder/reflection";

#[tokio::test]
async fn an_agent_reflects_only_on_something_new_and_within_its_budget() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _worker = belay.cli_agent("coder", Cli::Claude, &model).await;
    let assert_nothing_to_reflect_on = async || {
        let request_count = model.requests().len();
        assert_eq!(belay.get(REFLECTION).await["next_at"], Value::Null);
        assert_contains(
            &text(&send_message(&belay, "@coder", "/reflect").await["body"]),
            "nothing new",
        );
        wait_until_idle(&belay, "coder").await;
        assert_eq!(model.requests().len(), request_count);
    };
    belay
        .cli(&[
            "memory",
            "reflection",
            "coder",
            "--on",
            "--after-seconds",
            "1",
        ])
        .await
        .ok();
    assert_nothing_to_reflect_on().await;

    let note = Step::belay("remember", json!({ "text": "Descale before mending." }));
    model.script(
        "Reflect on your work",
        [note, Step::say("I noted one thing.")],
    );
    model.script("", [Step::complete("It was limescale")]);
    belay.create_task("Mend the kettle", "coder").await;
    let done = belay
        .wait_until(REFLECTION, |reflection| {
            reflection["recent"][0]["state"] == "done"
        })
        .await;
    assert_eq!(
        (
            model
                .request_with("Reflect on your work")
                .await
                .count("It was limescale"),
            &done["news"]
        ),
        (1, &json!(0))
    );
    assert_eq!(belay.get("/notes/N1").await["author"], "coder");
    wait_for_message(
        &belay,
        &text(&done["recent"][0]["conversation"]),
        "coder",
        "I noted one thing.",
    )
    .await;
    assert_nothing_to_reflect_on().await;

    belay
        .patch(REFLECTION, json!({ "token_budget": 2000 }))
        .await;
    model.script(
        "Reflect on your work",
        [Step::belay("recall", json!({})).forever()],
    );
    belay.post("/agents/coder/stop", json!({})).await;
    belay
        .post("/tasks/T1/reject", json!({ "reason": "It still drips" }))
        .await;
    belay.post("/tasks/T1/cancel", json!({})).await;
    belay.post("/agents/coder/start", json!({})).await;
    let stopped = belay
        .wait_until(REFLECTION, |reflection| {
            reflection["recent"][0]["state"] == "failed"
        })
        .await;
    wait_for_message(
        &belay,
        &text(&stopped["recent"][0]["conversation"]),
        "belay",
        "budget of 2000 tokens",
    )
    .await;
    let second = model.request_with("It still drips").await;
    assert_eq!(
        (
            second.count("It was limescale"),
            second.count("Descale before mending.")
        ),
        (0, 1)
    );
    assert_nothing_to_reflect_on().await;
}

#[tokio::test]
async fn reflection_is_opt_in_comes_after_other_work_and_keeps_each_project_apart() {
    let belay = Belay::start().await;
    let script = format!(
        r#"case "$BELAY_TASK" in T1) echo Hush;; T2) echo 'No luck' >&2; exit 1;; *) {PAUSING_AGENT};; esac"#
    );
    let _worker = belay.scripted_agent("coder", &script).await;
    belay
        .post("/projects", json!({ "name": "vault", "private": true }))
        .await;
    belay.put("/projects/vault/members/coder", json!({})).await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Count", "project": "vault", "assignee": "coder" }),
        )
        .await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Try", "assignee": "coder", "max_attempts": 1 }),
        )
        .await;
    belay.wait_for_task_state("T2", "blocked").await;
    assert_eq!(belay.get(REFLECTION).await["next_at"], Value::Null);

    belay.create_task("Hold on", "coder").await;
    belay.next_paused_run().await;
    assert_eq!(
        belay.cli(&["memory", "reflect", "coder"]).await.ok().trim(),
        "Queued a reflection for: default, vault."
    );
    belay
        .post(
            "/tasks",
            json!({ "title": "Least of all", "assignee": "coder", "priority": "low" }),
        )
        .await;
    send_message(&belay, "T4", "Mind the paint").await;
    let next = async || {
        belay.gate("paused").open();
        belay.next_paused_run().await
    };
    assert_contains(&next().await.1, "This task is assigned to you");

    let (_, open) = next().await;
    assert_contains(&open, "No luck");
    assert_contains(&open, "owner wrote in its thread: Mind the paint");
    assert_not_contains(&open, "Hush");
    let (run, private) = next().await;
    assert_contains(&private, "Hush");
    assert_eq!(
        run.post("/notes", json!({ "text": "Hush" })).await["private_to"],
        "the project vault"
    );
    assert_eq!(
        belay.add_member("alice").await.get(REFLECTION).await["recent"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}
