//! Listing and calling tools, over both transports.

use super::*;

async fn declared_tools(belay: &Belay, callers: &[&str]) -> Vec<String> {
    let mut operations = belay.operations().await;
    operations.retain(|entry| {
        entry["x-tool"] == true && callers.iter().any(|callers| entry["x-callers"] == *callers)
    });
    operations
        .iter()
        .map(|operation| text(&operation["operationId"]))
        .collect()
}

#[tokio::test]
async fn a_person_creates_and_follows_work_over_both_transports() {
    let belay = Belay::start().await;
    belay
        .scripted_agent("coder", "belay task complete --summary Fixed")
        .await;

    for mut client in Client::over_each_transport(&belay, &belay.token) {
        assert_eq!(
            client.request("getServerVersion", Value::Null).await["result"]["name"],
            "belay"
        );
        let names = client.tool_names().await;
        assert!(
            declared_tools(&belay, &["members", "people"])
                .await
                .iter()
                .all(|name| names.contains(name)),
            "{names:?}"
        );
        assert!(
            declared_tools(&belay, &["agents"])
                .await
                .iter()
                .all(|name| !names.contains(name)),
            "{names:?}"
        );

        let task = text(
            &client
                .call(
                    "create_task",
                    json!({ "title": "Fix it", "assignee": "coder" }),
                )
                .await["key"],
        );
        belay.wait_for_task_state(&task, "completed").await;
        assert_eq!(
            client.call("get_task", json!({ "task": task })).await["summary"],
            "Fixed"
        );
        let completed = client
            .call(
                "list_tasks",
                json!({ "state": ["completed", "blocked"], "limit": 1 }),
            )
            .await;
        assert_eq!(completed["items"][0]["key"], *task);
        client.node.finish().await.ok();
    }
}

#[tokio::test]
async fn an_agent_gets_its_own_tools_always_loaded_and_they_default_to_its_task() {
    let belay = Belay::start().await;
    let token = run_token(&belay).await;

    for mut client in Client::over_each_transport(&belay, &token) {
        let names = client.tool_names().await;
        assert!(
            declared_tools(&belay, &["members", "agents"])
                .await
                .iter()
                .all(|name| names.contains(name)),
            "{names:?}"
        );
        assert!(
            declared_tools(&belay, &["people"])
                .await
                .iter()
                .all(|name| !names.contains(name)),
            "{names:?}"
        );
        let tools = client.request("listTools", json!({})).await["result"]["tools"].clone();
        assert!(
            tools
                .as_array()
                .unwrap()
                .iter()
                .all(|tool| tool["_meta"]["anthropic/alwaysLoad"] == true)
        );

        assert_eq!(client.call("get_task", json!({})).await["key"], "T1");
        assert_eq!(
            client
                .call("post_task_message", json!({ "body": "Halfway." }))
                .await["author"],
            "coder"
        );
    }
}

#[tokio::test]
async fn a_mistake_is_a_tool_error_that_says_what_to_do() {
    let belay = Belay::start().await;

    for mut client in Client::over_each_transport(&belay, &belay.token) {
        let typo = client
            .call_for_text("create_task", json!({ "titel": "Fix it" }), true)
            .await;
        assert!(
            typo.contains("titel") && typo.contains("title (required)"),
            "{typo}"
        );
        let unknown = client
            .call_for_text("get_task", json!({ "task": "T404" }), true)
            .await;
        assert!(
            unknown.contains("not_found") && unknown.contains("T404"),
            "{unknown}"
        );
        let not_a_tool = client
            .request("callTool", json!({ "name": "create_join_token" }))
            .await;
        assert!(
            text(&not_a_tool["error"]).contains("create_task"),
            "{not_a_tool}"
        );
    }
}

#[tokio::test]
async fn large_replies_are_paged_or_truncated_and_say_so() {
    let belay = Belay::start().await;
    belay
        .post(
            "/tasks",
            json!({ "title": "Long", "description": "é\"".repeat(60_000) }),
        )
        .await;
    belay.post("/channels", json!({ "name": "talk" })).await;
    let bodies: Vec<_> = (0..12)
        .map(|number| format!("{number} {}", "x".repeat(12_000)))
        .collect();
    for body in &bodies {
        belay
            .post("/conversations/%23talk/messages", json!({ "body": body }))
            .await;
    }

    for mut client in Client::over_each_transport(&belay, &belay.token) {
        let task = client.call("get_task", json!({ "task": "T1" })).await;
        assert_eq!(task["title"], "Long");
        assert!(text(&task["description"]).contains("[truncated from 180000 bytes"));

        let mut read = Vec::new();
        let mut arguments = json!({ "conversation": "#talk" });
        loop {
            let page = client.call("list_messages", arguments.clone()).await;
            read.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|entry| entry["kind"] == "text")
                    .map(|entry| text(&entry["body"])),
            );
            arguments["cursor"] = page["next_cursor"].clone();
            if page["next_cursor"].is_null() {
                break;
            }
        }
        assert!(
            read == bodies,
            "the pages held {} messages, or truncated them",
            read.len()
        );
    }
}
