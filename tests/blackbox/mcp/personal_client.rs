//! Delegating work from a person's own CLI, and following it to its diff.

use super::*;

/// A checkout `shop` with a linked worktree `linked`, and a checkout `other` that has no project.
const CHECKOUTS: &str = r#"
    git init -q -b trunk shop; git init -q other; cd shop
    mkdir src; echo first > src/notes.txt; git add .
    git -c user.name=Pat -c user.email=pat@example.com commit -qm First
    git worktree add -q ../linked; git switch -qc mine
"#;

fn client_in(belay: &Belay, folder: &str) -> Client {
    let mut node = Client::over_stdio(belay, &belay.token);
    node.current_dir(belay.scratch.path(folder));
    Client::start(node)
}

#[tokio::test]
async fn a_person_delegates_from_a_checkout_waits_for_the_task_and_reads_its_diff() {
    let belay = Belay::start().await;
    let mut bash = belay.scratch.program("bash");
    bash.args(["-ec", CHECKOUTS])
        .current_dir(belay.scratch.path(""));
    run(bash).await.ok();
    let project = json!({ "name": "shop", "repo": belay.scratch.path("shop"), "base": "trunk" });
    belay.post("/projects", project).await;
    let script = r#"
        if [ ! -e asked ]; then touch asked; exec belay api request_input question='How many?'; fi
        gate working; rm asked; seq -f '"第%g行"' 6000 > src/lines.txt
    "#;
    let _worker = belay.scripted_agent("coder", script).await;

    let mut client = client_in(&belay, "linked/src");
    let task = json!({ "title": "Count", "assignee": "coder", "project": null });
    assert_eq!(client.call("create_task", task).await["project"], "shop");
    let key = json!({ "task": "T1" });
    let waited = client.call("wait_for_task", key.clone()).await;
    assert_eq!(waited["outcome"], "needs_person");
    assert_eq!(waited["task"]["waiting"]["reason"], "awaiting_answer");
    belay.cli(&["question", "answer", "T1", "6000"]).await.ok();
    belay.gate("working").reached().await;
    let briefly = json!({ "task": "T1", "timeout_seconds": 1 });
    assert_eq!(
        client.call("wait_for_task", briefly).await["outcome"],
        "timeout"
    );

    let wait = json!({ "name": "wait_for_task", "arguments": key });
    let waiting = client.send("callTool", wait).await;
    belay.gate("working").open();
    let waited = client.reply(waiting).await;
    let waited: Value = text(&waited["result"]["content"][0]["text"])
        .parse()
        .unwrap();
    assert_eq!(
        [&waited["outcome"], &waited["task"]["state"]],
        ["ended", "completed"]
    );

    let mut parts = Vec::new();
    let mut offset = json!(0);
    while !offset.is_null() {
        let input = json!({ "task": "T1", "offset": offset });
        let part = client.call("read_task_diff", input).await;
        assert_eq!(part["size"]["additions"], 6000);
        parts.push(text(&part["text"]));
        offset = part["next_offset"].clone();
    }
    assert!(parts.len() > 1 && parts.iter().all(|part| part.ends_with('\n')));
    assert_eq!(parts.concat(), text(&belay.get("/tasks/T1/diff").await));
    let beyond = json!({ "task": "T1", "offset": 1_000_000 });
    let refusal = client.call_for_text("read_task_diff", beyond, true).await;
    assert_contains(&refusal, "`offset` is not");

    let report = client.call("get_report", json!({ "since": "1h" })).await;
    assert_eq!(report["completed"][0]["key"], "T1");
    let approvals = client
        .call("list_approvals", json!({ "state": "pending" }))
        .await;
    assert_eq!(approvals["items"], json!([]));

    let plan = json!({ "tasks": [{ "title": "Later" }] });
    client.call("create_plan", plan).await;
    assert_eq!(belay.get("/tasks/T2").await["project"], "shop");
    let named = json!({ "title": "Elsewhere", "project": "default" });
    assert_eq!(
        client.call("create_task", named).await["project"],
        "default"
    );
    let stray = json!({ "title": "Stray" });
    let stray = client_in(&belay, "other").call("create_task", stray).await;
    assert_eq!(stray["project"], "default");
    assert_contains(&text(&stray["warning"]), "belay project create other");

    let tools_of_runs = describe_mcp_server("agent").await["tools"].to_string();
    for tool in [
        "wait_for_task",
        "read_task_diff",
        "get_report",
        "list_approvals",
    ] {
        assert_not_contains(&tools_of_runs, &format!(r#""name":"{tool}""#));
    }
}

#[tokio::test]
async fn a_report_that_is_too_long_for_a_reply_has_shorter_lists_and_the_true_counts() {
    let belay = Belay::start().await;
    let long_text = "word ".repeat(99);
    for _ in 0..40 {
        let task = belay.post("/tasks", json!({ "title": long_text })).await;
        let path = format!("/tasks/{}/block", text(&task["key"]));
        belay.post(&path, json!({ "reason": long_text })).await;
    }
    for mut client in Client::over_each_transport(&belay, &belay.token) {
        let report = client.call("get_report", json!({})).await;
        assert_eq!(report["counts"]["failed"], 40);
        let failed = report["failed"].as_array().unwrap();
        assert!((1..40).contains(&failed.len()));
        assert_eq!(failed[0]["reason"], long_text.trim());
    }
}
