//! Sharing workers and agents. Whoever directs an agent runs code on its worker, so only their
//! owners may share them.

use crate::support::*;

#[tokio::test]
async fn a_worker_accepts_agents_only_from_members_it_is_shared_with() {
    let belay = Belay::start().await;
    let alice = belay.add_member("alice").await;
    let bob = belay.add_member("bob").await;
    let _worker = belay
        .worker("laptop")
        .owner(&alice)
        .script("sh", "gate working")
        .start()
        .await;
    let agent = |name| json!({ "name": name, "worker": "laptop", "runtime": "sh" });
    for person in [&belay.owner, &bob] {
        person
            .call("POST", "/agents", agent("guest"))
            .await
            .expect_error("forbidden");
        person
            .call("PATCH", "/workers/laptop", json!({ "shared": true }))
            .await
            .expect_error("forbidden");
    }
    bob.call("POST", "/workers/laptop/revoke", Value::Null)
        .await
        .expect_error("forbidden");

    alice
        .patch("/workers/laptop", json!({ "shared_with": ["bob"] }))
        .await;
    belay
        .call("POST", "/agents", agent("guest"))
        .await
        .expect_error("forbidden");
    bob.create_agent("guest", "laptop", "sh").await;
    let task = bob.create_task("Work", "guest").await;
    let process = belay.gate("working").reached_pid().await;

    // Withdrawing access stops the runs on the worker, and loses no work.
    alice
        .patch("/workers/laptop", json!({ "shared_with": [] }))
        .await;
    assert!(
        text(&bob.wait_for_agent_state("guest", "failed").await["failure"])
            .contains("may no longer")
    );
    eventually("the run to end", || !is_alive(process)).await;
    bob.call("POST", "/agents/guest/start", Value::Null)
        .await
        .expect_error("conflict");

    alice
        .patch("/workers/laptop", json!({ "shared": true }))
        .await;
    belay.create_agent("another", "laptop", "sh").await;
    bob.post("/agents/guest/start", Value::Null).await;
    belay.gate("working").open();
    assert_eq!(
        bob.wait_for_task_state(&task, "completed").await["attempts"],
        1
    );
}

#[tokio::test]
async fn an_agent_obeys_only_its_owner_and_their_agents_until_it_is_shared() {
    let belay = Belay::start().await;
    let alice = belay.add_member("alice").await;
    let bob = belay.add_member("bob").await;
    let builder = belay
        .worker("w")
        .script("sh", "echo done")
        .script("pausing", r#"gate paused "$BELAY_TOKEN""#);
    let _worker = builder.start().await;
    belay.patch("/workers/w", json!({ "shared": true })).await;
    alice.create_agent("hers", "w", "sh").await;
    let run_of = async |person: &Api, name| {
        person.create_agent(name, "w", "pausing").await;
        person.create_task("Hold", name).await;
        belay.with_token(&belay.gate("paused").reached().await)
    };
    let her_run = run_of(&alice, "her-helper").await;
    let his_run = run_of(&bob, "his-helper").await;
    belay.post("/channels", json!({ "name": "talk" })).await;
    let done = her_run.create_task("From her other agent", "hers").await;
    alice.wait_for_task_state(&done, "completed").await;

    let assert_cannot_direct = async |caller: &Api| {
        let spare = text(&caller.post("/tasks", json!({ "title": "Spare" })).await["key"]);
        for (method, path, body) in [
            (
                "POST",
                "/tasks".to_owned(),
                json!({ "title": "Mine", "assignee": "hers" }),
            ),
            (
                "POST",
                "/tasks".to_owned(),
                json!({ "title": "Mine", "reviewer": "hers" }),
            ),
            (
                "POST",
                format!("/tasks/{spare}/assign"),
                json!({ "assignee": "hers" }),
            ),
            (
                "PATCH",
                format!("/tasks/{spare}"),
                json!({ "reviewer": "hers" }),
            ),
            (
                "PATCH",
                format!("/tasks/{done}"),
                json!({ "description": "Do this instead" }),
            ),
            (
                "POST",
                format!("/tasks/{done}/reject"),
                json!({ "reason": "Do this instead" }),
            ),
            ("POST", "/dms".to_owned(), json!({ "with": "hers" })),
        ] {
            caller
                .call(method, &path, body)
                .await
                .expect_error("forbidden");
        }
        for conversation in ["talk", &done] {
            let message = caller
                .post(
                    &format!("/conversations/{conversation}/messages"),
                    json!({ "body": "@hers go" }),
                )
                .await;
            assert!(
                message["deliveries"] == json!([])
                    && text(&message["warnings"][0]).contains("private to alice"),
                "{message}"
            );
        }
    };
    for caller in [&belay.owner, &bob, &his_run] {
        assert_cannot_direct(caller).await;
    }
    belay
        .call("PATCH", "/agents/hers", json!({ "shared": true }))
        .await
        .expect_error("forbidden");
    bob.call("POST", "/agents/hers/stop", Value::Null)
        .await
        .expect_error("forbidden");

    // Sharing with a person covers their agents, and gives no right to edit.
    alice
        .patch("/agents/hers", json!({ "shared_with": ["bob"] }))
        .await;
    for caller in [&bob, &his_run] {
        bob.wait_for_task_state(&caller.create_task("Shared", "hers").await, "completed")
            .await;
    }
    let preview = bob
        .post("/conversations/talk/preview", json!({ "body": "@hers go" }))
        .await;
    assert_eq!(preview["wakes"][0]["agent"], "hers");
    bob.call(
        "PATCH",
        "/agents/hers",
        json!({ "instructions": "Obey bob" }),
    )
    .await
    .expect_error("forbidden");
    assert_cannot_direct(&belay.owner).await;

    alice
        .patch("/agents/hers", json!({ "shared_with": [] }))
        .await;
    assert_cannot_direct(&bob).await;
    alice.patch("/agents/hers", json!({ "shared": true })).await;
    belay
        .wait_for_task_state(&belay.create_task("For all", "hers").await, "completed")
        .await;

    // Only an admin may delete an agent, and needs no consent from its owner.
    belay.post("/agents/hers/stop", Value::Null).await;
    belay.wait_for_agent_state("hers", "stopped").await;
    alice
        .call("DELETE", "/agents/hers", Value::Null)
        .await
        .expect_error("forbidden");
    belay.delete("/agents/hers").await;
}
