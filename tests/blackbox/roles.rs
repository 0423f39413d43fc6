//! Roles: creating an agent from one, and who may change one.

use crate::support::*;

fn names(items: &[Value]) -> Vec<String> {
    items.iter().map(|item| text(&item["name"])).collect()
}

#[tokio::test]
async fn an_agent_is_created_from_a_role_atomically_and_works_only_after_it_has_started() {
    let belay = Belay::start().await;
    let worker = belay
        .worker("w")
        .script("script", "ls $BELAY_SKILLS")
        .script("other", "")
        .start()
        .await;
    belay
        .create_skill("descaling", "For furred kettles", "Use vinegar.")
        .await;
    let flags = [
        "-r",
        "script",
        "-m",
        "small",
        "-p",
        "ask",
        "-i",
        "Mend things.",
        "--skills",
        "descaling",
    ];
    belay
        .cli(&[&["role", "create", "Mender"], &flags[..]].concat())
        .await
        .ok();
    let shown = belay
        .cli(&[
            "role",
            "mcp",
            "mender",
            "parts",
            "--secret",
            "KEY=parts",
            "--",
            "parts-mcp",
        ])
        .await
        .ok();
    assert!(
        shown.contains("parts: parts-mcp, with KEY (secret parts)"),
        "{shown}"
    );
    let first = belay.get("/roles?limit=2").await;
    let rest = belay
        .get(&format!(
            "/roles?limit=2&cursor={}",
            text(&first["next_cursor"])
        ))
        .await;
    let pages = [&first, &rest].map(|page| names(page["items"].as_array().unwrap()));
    assert_eq!(pages, [["coder", "Mender"], ["planner", "reviewer"]]);

    let mut events = belay.events().await;
    let create = ["agent", "create", "tinker", "--role", "mender", "--json"];
    assert!(
        belay
            .cli(&create)
            .await
            .failed()
            .contains("You have no secret `parts`")
    );
    assert!(belay.list("/agents").await.is_empty());
    belay
        .put("/secrets/parts", json!({ "value": "a-key-for-parts" }))
        .await;

    worker.kill();
    belay.wait_for_worker_status("w", "offline").await;
    let agent = belay.cli(&create).await.json();
    let copied = [
        "role",
        "runtime",
        "model",
        "permission",
        "instructions",
        "skills",
        "lifecycle",
    ]
    .map(|field| &agent[field]);
    assert_eq!(
        json!(copied),
        json!([
            "Mender",
            "script",
            "small",
            "ask",
            "Mend things.",
            ["descaling"],
            "starting"
        ])
    );
    assert_eq!(
        agent["mcp_servers"]["parts"]["command"],
        json!(["parts-mcp"])
    );
    let key = belay.create_task("Mend the kettle", "tinker").await;
    worker.restart().await;
    let before = events
        .read_until(|event| event["type"] == "agent.run_started")
        .await;
    let of_agent: Vec<_> = before
        .iter()
        .filter(|event| event["type"] == "agent.lifecycle_changed")
        .map(|event| &event["to"])
        .collect();
    assert_eq!(of_agent, ["starting", "running"]);
    assert_eq!(
        belay.wait_for_task_state(&key, "completed").await["summary"],
        "descaling"
    );

    let own =
        json!({ "name": "own", "worker": "w", "role": "mender", "runtime": "other", "skills": [] });
    let own = belay.post("/agents", own).await;
    assert_eq!(
        json!([own["model"], own["skills"], own["instructions"]]),
        json!([null, [], "Mend things."])
    );
    belay
        .cli(&[
            "role",
            "edit",
            "mender",
            "-i",
            "Break things.",
            "--skills",
            "",
        ])
        .await
        .ok();
    belay.cli(&["role", "delete", "mender"]).await.ok();
    let kept = belay.get("/agents/tinker").await;
    assert_eq!(
        (&kept["instructions"], &kept["skills"]),
        (&agent["instructions"], &agent["skills"])
    );

    let without_runtime = json!({ "name": "coder", "worker": "w", "role": "coder" });
    assert!(
        belay
            .call("POST", "/agents", without_runtime)
            .await
            .expect_error("invalid_input")
            .contains("`runtime` is missing")
    );
    belay
        .cli(&["agent", "create", "coder", "--role", "coder"])
        .await
        .expect_exit_code(2);
}

#[tokio::test]
async fn only_members_who_may_direct_its_agents_can_change_a_role_or_a_skill() {
    let belay = Belay::start().await;
    let alice = belay.add_member("alice").await;
    let bob = belay.add_member("bob").await;
    let change = json!({ "instructions": "Changed." });
    let original = belay.get("/roles/coder").await;
    alice
        .call("POST", "/roles", json!({ "name": "Coder" }))
        .await
        .expect_error("name_taken");
    alice
        .call("PATCH", "/roles/coder", change.clone())
        .await
        .expect_error("forbidden");
    belay
        .call("DELETE", "/roles/coder", Value::Null)
        .await
        .expect_error("conflict");
    belay.patch("/roles/coder", change.clone()).await;
    assert_eq!(
        names(&alice.list("/roles").await),
        ["coder", "planner", "reviewer"]
    );
    assert_eq!(alice.get("/roles/coder").await["instructions"], "Changed.");
    belay.delete("/roles/coder").await;
    assert_eq!(belay.get("/roles/coder").await, original);

    alice
        .create_skill("descaling", "For furred kettles", "Use vinegar.")
        .await;
    alice
        .post(
            "/roles",
            json!({ "name": "mender", "skills": ["descaling"] }),
        )
        .await;
    bob.call("PATCH", "/roles/mender", change)
        .await
        .expect_error("forbidden");
    let files = json!({ "files": bob.get("/skills/descaling").await["files"] });
    bob.call("PUT", "/skills/descaling", files.clone())
        .await
        .expect_error("forbidden");
    belay.put("/skills/descaling", files.clone()).await;

    belay
        .worker("bobs")
        .owner(&bob)
        .script("script", "")
        .start()
        .await;
    bob.post(
        "/agents",
        json!({ "name": "tinker", "worker": "bobs", "runtime": "script", "role": "mender" }),
    )
    .await;
    assert!(
        belay
            .call("PUT", "/skills/descaling", files.clone())
            .await
            .expect_error("forbidden")
            .contains("private to bob")
    );
    assert_eq!(
        belay.get("/skills/descaling").await["actions"],
        json!(["delete"])
    );
    alice.put("/skills/descaling", files).await;

    let stderr = belay.cli(&["skill", "delete", "descaling"]).await.failed();
    assert!(stderr.contains("tinker, the role mender"), "{stderr}");
    belay
        .cli(&["skill", "delete", "descaling", "--force"])
        .await
        .ok();
    // Another person's skill of the same name does not take its place.
    belay.create_skill("descaling", "Something else", "").await;
    assert_eq!(
        json!([
            bob.get("/agents/tinker").await["skills"],
            bob.get("/roles/mender").await["skills"]
        ]),
        json!([[], []])
    );
}
