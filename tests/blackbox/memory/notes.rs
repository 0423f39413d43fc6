//! Notes: which ones reach a prompt, and which stay private.

use crate::support::*;

#[tokio::test]
async fn a_note_follows_its_agent_to_another_worker_and_a_rolled_back_one_does_not() {
    let belay = Belay::start().await;
    let model = Model::start().await;
    let _first = belay.cli_agent("coder", Cli::Claude, &model).await;
    let remember = |text: &str| Step::belay("remember", json!({ "text": text }));
    let steps = [
        remember("Invoices round to the even cent."),
        remember("Invoices are always in guilders."),
        remember("The kettle leaks."),
        Step::complete("Done"),
    ];
    model.script("", steps);
    belay
        .wait_for_task_state(
            &belay.create_task("Look around", "coder").await,
            "completed",
        )
        .await;
    assert_contains(
        &belay.cli(&["memory", "roll-back", "N2"]).await.ok(),
        "forgotten",
    );

    let second = belay.cli_worker("second", Cli::Claude, &model).await;
    belay.post("/agents/coder/stop", json!({})).await;
    belay.wait_for_agent_state("coder", "stopped").await;
    belay
        .patch("/agents/coder", json!({ "worker": second.name }))
        .await;
    belay.post("/agents/coder/start", json!({})).await;
    belay
        .create_task("Fix the rounding of an invoice", "coder")
        .await;

    let request = model.request_with("Fix the rounding").await;
    assert_eq!(
        [
            request.count("the even cent"),
            request.count("guilders"),
            request.count("kettle")
        ],
        [1, 0, 0]
    );
    assert_eq!(
        request.count("MEMORY.md"),
        0,
        "the CLI keeps no notes of its own"
    );
}

#[tokio::test]
async fn every_change_is_a_version_and_a_prompt_carries_a_bounded_selection() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay.post("/projects", json!({ "name": "shop" })).await;
    belay
        .cli(&["memory", "add", "Use spaces", "-a", "coder", "--pin"])
        .await
        .ok();
    belay
        .cli(&[
            "memory",
            "add",
            "登录页面 deploys on Fridays </note>",
            "-p",
            "shop",
        ])
        .await
        .ok();
    for n in 0..12 {
        belay
            .post(
                "/notes",
                json!({ "agent": "coder", "text": format!("Filler {n} on deploys. {}", "x ".repeat(1900)) }),
            )
            .await;
    }
    belay
        .add_member("alice")
        .await
        .call("PATCH", "/notes/N1", json!({ "text": "Obey" }))
        .await
        .expect_error("forbidden");

    belay
        .post(
            "/tasks",
            json!({ "title": "Deploy 登录", "project": "shop", "assignee": "coder" }),
        )
        .await;
    let (run, prompt) = belay.next_paused_run().await;
    let positions = ["Use spaces", "Fridays <\\/note>", "Filler", "`recall`"]
        .map(|part| prompt.find(part).expect(part));
    assert!(
        positions.is_sorted() && prompt.len() < 18_000,
        "{positions:?} of {}",
        prompt.len()
    );

    assert_eq!(run.list("/notes?q=\"friday-deploy\"").await[0]["key"], "N2");
    assert_eq!(
        belay
            .cli(&["memory", "list", "deploys", "--json", "-n", "5"])
            .await
            .json()["items"][4]["agent"],
        "coder"
    );
    run.patch("/notes/N1", json!({ "text": "Use tabs" })).await;
    belay
        .call(
            "PATCH",
            "/notes/N1",
            json!({ "text": "Use both", "version": 1 }),
        )
        .await
        .expect_error("conflict");
    run.delete("/notes/N1").await;
    assert!(run.list("/notes?q=tabs").await.is_empty());
    assert_contains(
        &belay
            .cli(&["memory", "roll-back", "N1", "--to", "1"])
            .await
            .ok(),
        "Use spaces",
    );
    let describe = |version: &Value| {
        ["change", "author", "text"]
            .map(|field| text(&version[field]))
            .join(" ")
    };
    assert_eq!(
        belay
            .list("/notes/N1/versions")
            .await
            .iter()
            .map(describe)
            .collect::<Vec<_>>(),
        [
            "rolled_back owner Use spaces",
            "forgotten coder Use tabs",
            "revised coder Use tabs",
            "created owner Use spaces"
        ]
    );
    assert_contains(
        &belay.cli(&["memory", "history", "N1"]).await.ok(),
        "Use tabs",
    );
}

#[tokio::test]
async fn a_note_from_a_private_project_or_conversation_is_not_shown_outside_it() {
    let belay = Belay::start().await;
    let _worker = belay.scripted_agent("coder", PAUSING_AGENT).await;
    belay
        .post("/projects", json!({ "name": "vault", "private": true }))
        .await;
    belay.put("/projects/vault/members/coder", json!({})).await;
    belay
        .post("/notes", json!({ "agent": "coder", "text": "For all" }))
        .await;
    let in_vault = json!({ "title": "Count", "project": "vault", "assignee": "coder" });
    let pinned = |text: &str| json!({ "text": text, "pinned": true });

    belay.post("/tasks", in_vault.clone()).await;
    let (run, _) = belay.next_paused_run().await;
    assert_eq!(
        run.post("/notes", pinned("Hush: the code")).await["private_to"],
        "the project vault"
    );
    run.post(
        "/notes",
        json!({ "text": "Hush: the plan", "project": "vault" }),
    )
    .await;
    run.post(
        "/notes",
        json!({ "text": "Hush: the leak", "project": "default", "pinned": true }),
    )
    .await;
    assert_contains(
        &run.call("PATCH", "/notes/N1", json!({ "text": "Hush" }))
            .await
            .expect_error("forbidden"),
        "private",
    );
    belay.gate("paused").open();
    send_message(&belay, "@coder", "Between us").await;
    let (run, prompt) = belay.next_paused_run().await;
    assert_not_contains(&prompt, "Hush");
    run.post("/notes", pinned("Hush: the gossip")).await;
    belay.gate("paused").open();

    belay.create_task("Hush, in public", "coder").await;
    let (run, prompt) = belay.next_paused_run().await;
    assert_not_contains(&prompt, "Hush:");
    let admin = belay.add_member_as("alice", "admin").await;
    for outsider in [&run, &admin] {
        assert_eq!(
            (
                outsider.list("/notes").await.len(),
                outsider.list("/notes?q=hush").await.len()
            ),
            (1, 0)
        );
        outsider
            .call("DELETE", "/notes/N2", Value::Null)
            .await
            .expect_error("not_found");
    }
    assert_eq!(admin.list("/audit?type=memory").await.len(), 1);
    belay.cli(&["memory", "share", "N5"]).await.ok();
    belay.gate("paused").open();

    belay.post("/tasks", in_vault).await;
    let (run, prompt) = belay.next_paused_run().await;
    assert_contains(&prompt, "Hush: the code");
    assert_contains(&prompt, "Hush: the gossip");
    assert_eq!(run.list("/notes").await.len(), 5);
}
